// The tab that checks pasted quotes.

/** @import { Check, Outcome } from "./checks.js" */
/** @import { Verdict } from "./judging.js" */

import { asideLines, bindCheck } from "./checks.js";
import { withoutFrame } from "./citing.js";
import { find, make } from "./dom.js";
import { isFound, judge } from "./judging.js";
import { quoteItem } from "./quotes.js";
import { knownTitles } from "./titles.js";
import { count } from "./words.js";

/**
 * @param {string} pasted
 * @param {Check} check
 * @returns {Promise<Outcome>}
 */
async function checkQuotes(pasted, { documents }) {
  const { quotes, frame } = withoutFrame(pasted);
  const verdicts = quotes.trim() ? await judge(quotes, await documents(), knownTitles()) : [];
  if (verdicts.length === 0) throw new Error("paste a quote first");
  const missing = verdicts.filter((verdict) => !isFound(verdict)).length;
  const doubted = verdicts.filter(({ doubt }) => doubt).length;
  const all = count(verdicts.length, "quote");
  const findings = [missing && `${missing} of ${all} not found.`, doubted && `${doubted} of ${all} in doubt.`];
  const summary = findings.filter(Boolean).join(" ") || `${verdicts.length} of ${all} found.`;
  return {
    tone: missing ? "bad" : doubted ? "warn" : "good",
    summary: frame.length > 0 ? `${summary} The rest of the copied answer is not checked.` : summary,
    items: verdicts.map(verdictItem),
    evidence: verdicts.map(({ quote }) => quote),
    notes: frame,
  };
}

/**
 * @param {Verdict} verdict
 * @param {number} index
 */
function verdictItem({ quote, aside, doubt }, index) {
  const item = quoteItem(quote, index);
  item.append(...asideLines(aside));
  if (doubt) {
    item.className = "warn";
    item.querySelector("strong")?.replaceChildren("? Only this much is verbatim");
    item.append(make("p", { className: "doubt" }, doubt));
  }
  return item;
}

const parts = { field: find("textarea", "quotes"), list: find("ol", "checked"), notes: find("ul", "skipped") };
bindCheck("check", parts, checkQuotes);
