// A batch's results as a list with filters. Those that most need a person come first.

/** @import { Answer, Result } from "./types.js" */

import { entry, find, make } from "./dom.js";
import { openAnswer } from "./opening.js";
import { goToTab } from "./tabs.js";
import { count, dotted, feedbackOf, percent, statusOf } from "./words.js";

/** @typedef {Result & {reply: Answer}} Answered */

const KINDS = ["unsure", "no_evidence", "answered", "reviewed"];
const PAGE_SIZE = 100;

const list = find("ul", "results");
const more = find("button", "more-results");
const kind = find("select", "filter-kind");
const question = find("select", "filter-question");
const file = find("input", "filter-file");

/** @type {Answered[]} */
let results = [];
let limit = PAGE_SIZE;

/** @param {Answer} reply */
function kindOf({ status, feedback }) {
  if (feedback) return "reviewed";
  return KINDS.includes(status) ? status : "unsure";
}

/** @param {string[]} questions */
export function resetResults(questions) {
  question.replaceChildren(new Option("Any", ""), ...questions.map((text, index) => new Option(text, `${index}`)));
  limit = PAGE_SIZE;
  showResults([]);
}

/** @param {Result[]} all */
export function showResults(all) {
  results = /** @type {Answered[]} */ (
    all.filter(({ reply }) => reply && !["queued", "running"].includes(reply.status))
  );
  const rank = (/** @type {Answered} */ { reply }) => 2 * KINDS.indexOf(kindOf(reply)) + (reply.support ?? 0);
  results.sort((a, b) => rank(a) - rank(b));
  render();
}

function render() {
  const wanted = results.filter(
    ({ reply, question_index: index, document_title: title }) =>
      [kindOf(reply), ""].includes(kind.value) &&
      [`${index}`, ""].includes(question.value) &&
      (title ?? "").toLowerCase().includes(file.value.trim().toLowerCase()),
  );
  const focused = document.activeElement?.closest("#results > li")?.id;
  list.replaceChildren(...wanted.slice(0, limit).map(row));
  if (focused) document.getElementById(focused)?.querySelector("button")?.focus({ preventScroll: true });
  more.hidden = wanted.length <= limit;
  find("p", "results-count").textContent =
    `${wanted.length.toLocaleString("en")} of ${count(results.length, "result")}`;
}

/** @param {Answered} result */
function row({ reply, document_title: title }) {
  const { name, tone } = statusOf(reply);
  const support = reply.status === "answered" && reply.support !== null && percent(reply.support);
  const button = entry(
    `${title ?? "Untitled"}: ${reply.question}`,
    dotted(feedbackOf(reply), name, support, reply.answer),
    () => {
      goToTab("ask");
      openAnswer(reply.id);
      find("button", "ask-tab").focus();
    },
  );
  if (tone && !reply.feedback) button.classList.add(tone);
  return make("li", { id: `result-${reply.id}` }, button);
}

for (const filter of [kind, question, file]) filter.addEventListener("input", render);
more.addEventListener("click", () => {
  limit += PAGE_SIZE;
  render();
});
