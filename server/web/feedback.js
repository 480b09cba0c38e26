// Confirms or corrects the open answer.

/** @import { Answer } from "./types.js" */

import { json, posting } from "./api.js";
import { find, onSubmit } from "./dom.js";
import { openDialog } from "./navigation.js";
import { onReplyChange, shownAnswer } from "./reply.js";
import { explain, feedbackOf } from "./words.js";

const dialog = find("dialog", "correction-dialog");
const rightAnswer = find("input", "right-answer");
const notSaid = find("input", "not-said");
const rightQuotes = find("textarea", "right-quotes");
const problem = find("p", "correction-problem");

function showFeedback() {
  const answer = shownAnswer();
  find("div", "feedback").hidden = !answer || ["queued", "running"].includes(answer.status);
  find("p", "feedback-text").textContent = (answer && feedbackOf(answer)) || "Is this right?";
  // There is nothing to confirm where EAR gave no answer of its own.
  find("button", "mark-right").hidden = !["answered", "no_evidence"].includes(answer?.status ?? "");
}

/** @param {{correct: boolean, answer?: string, quotes?: string[]}} feedback */
async function give(feedback) {
  const answer = shownAnswer();
  if (!answer) return;
  /** @type {Answer} */
  const stored = await json(`v1/answers/${answer.id}/feedback`, posting(feedback));
  answer.feedback = stored.feedback;
  showFeedback();
}

function enableFields() {
  rightAnswer.disabled = rightQuotes.disabled = notSaid.checked;
}

find("button", "mark-right").addEventListener("click", () =>
  give({ correct: true }).catch((error) => {
    find("p", "ask-problem").textContent = explain(error);
  }),
);
find("button", "mark-wrong").addEventListener("click", () => {
  const answer = shownAnswer();
  const earlier = answer?.feedback?.answer === null ? undefined : answer?.feedback;
  const quotes = (earlier ?? answer)?.evidence.filter(({ location }) => location) ?? [];
  rightAnswer.value = earlier?.answer ?? "";
  rightQuotes.value = quotes.map(({ text }) => text.replace(/\s+/g, " ")).join("\n\n");
  notSaid.checked = earlier?.answer === "";
  problem.textContent = "";
  enableFields();
  openDialog(dialog);
});
notSaid.addEventListener("change", enableFields);
find("button", "correction-cancel").addEventListener("click", () => dialog.close());
onSubmit(find("form", "correction-form"), async () => {
  const answer = notSaid.checked ? "" : rightAnswer.value.trim() || undefined;
  const quotes = answer ? rightQuotes.value.split(/\n\s*\n/).filter((quote) => quote.trim()) : [];
  try {
    await give({ correct: false, answer, quotes });
    dialog.close();
  } catch (error) {
    problem.textContent = explain(error).replace(/quotes\[(\d+)\]/i, (_, index) => `Quote ${Number(index) + 1}`);
  }
});
onReplyChange(showFeedback);
