// The tab that checks pasted quotes.

/** @import { Verdict } from "./judging.js" */

import { withoutFrame } from "./citing.js";
import { chosenDocuments, chosenIds, onListChange } from "./documents.js";
import { find, make, onSubmit } from "./dom.js";
import { isFound, judge } from "./judging.js";
import { quoteItem, revealFirst } from "./quotes.js";
import { setFindings } from "./tabs.js";
import { knownTitles } from "./titles.js";
import { count, explain } from "./words.js";

const field = find("textarea", "quotes");
const list = find("ol", "checked");
const summary = find("p", "check-summary");
const problem = find("p", "check-problem");
const skipped = find("ul", "skipped");

/** The newest check. An older one's verdicts must not stand under its quotes. */
let turn = 0;
/** @type {string[] | undefined} The documents that it is about. */
let ids;

function forgetChecked() {
  turn++;
  ids = undefined;
  summary.textContent = problem.textContent = "";
  list.replaceChildren();
  showSkipped([]);
  setFindings("check", { evidence: [] });
}

async function check() {
  forgetChecked();
  const own = turn;
  const { quotes, frame } = withoutFrame(field.value);
  try {
    if (!quotes.trim()) throw new Error("paste a quote first");
    const chosen = await chosenDocuments();
    if (own !== turn) return;
    ids = chosen;
    const verdicts = await judge(quotes, chosen, knownTitles());
    if (own !== turn) return;
    if (verdicts.length === 0) throw new Error("paste a quote first");
    show(verdicts);
    showSkipped(frame);
    if (frame.length > 0) summary.append(" The rest of the copied answer is not checked.");
  } catch (error) {
    if (own === turn) problem.textContent = explain(error, ids);
  }
}

/** @param {Verdict[]} verdicts */
function show(verdicts) {
  const missing = verdicts.filter((verdict) => !isFound(verdict)).length;
  const doubted = verdicts.filter(({ doubt }) => doubt).length;
  const all = count(verdicts.length, "quote");
  const findings = [missing && `${missing} of ${all} not found.`, doubted && `${doubted} of ${all} in doubt.`];
  summary.className = `note ${missing ? "bad" : doubted ? "warn" : "good"}`;
  summary.textContent = findings.filter(Boolean).join(" ") || `${verdicts.length} of ${all} found.`;
  list.replaceChildren(...verdicts.map(verdictItem));
  const evidence = verdicts.map(({ quote }) => quote);
  if (setFindings("check", { evidence })) revealFirst(evidence, list);
}

/**
 * @param {Verdict} verdict
 * @param {number} index
 */
function verdictItem({ quote, aside, doubt }, index) {
  const item = quoteItem(quote, index);
  if (aside.length > 0) {
    const parts = aside.flatMap((part, at) => [at ? " … " : " ", make("bdi", {}, part)]);
    item.append(make("p", { className: "small aside" }, "Not checked:", ...parts));
  }
  if (doubt) {
    item.className = "warn";
    item.querySelector("strong")?.replaceChildren("? Only this much is verbatim");
    item.append(make("p", { className: "doubt" }, doubt));
  }
  return item;
}

/** @param {string[]} paragraphs */
function showSkipped(paragraphs) {
  skipped.replaceChildren(...paragraphs.map((paragraph) => make("li", { dir: "auto" }, paragraph)));
  find("section", "skipped-part").hidden = paragraphs.length === 0;
}

onSubmit(find("form", "check-form"), check);
field.addEventListener("input", forgetChecked);
onListChange(() => {
  // A check that still waits for an upload goes on.
  if (ids ? ids.join() !== chosenIds().join() : problem.textContent) forgetChecked();
});
