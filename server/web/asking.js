// The forms of a question and of a follow-up: asks, and stops.

/** @import { Answer } from "./types.js" */

import { answer, isGone } from "./api.js";
import { noteAskedAbout } from "./discarding.js";
import { chosenDocuments } from "./documents.js";
import { find, onSubmit } from "./dom.js";
import { showAnswer } from "./following.js";
import { ready } from "./readiness.js";
import { abandonReply, advanceReply, beginReply, finishReply, onReplyChange, shownAnswer } from "./reply.js";
import { explain } from "./words.js";

const FOLLOWABLE = ["answered", "unsupported", "no_evidence", "unverified", "incomplete"];
const GONE = "This answer, or a document of it, is no longer stored. Ask a new question instead.";

const form = find("form", "ask-form");
const question = find("textarea", "question");
const followForm = find("form", "follow-form");
const followUp = find("input", "follow-up");
const options = find("details", "options");
const problem = find("p", "ask-problem");
const askButton = find("button", "ask");
const stopButton = find("button", "stop");

/** @type {AbortController | undefined} */
let running;

export function isAsking() {
  return running !== undefined;
}

function settings() {
  const quoting = find("select", "quoting").value;
  return {
    ...(quoting === "free" ? { quoting } : { quote_unit: quoting }),
    reading: find("select", "reading").value,
    max_evidence: find("input", "max-evidence").valueAsNumber,
    max_tokens: find("input", "max-tokens").valueAsNumber,
    samples: find("label", "samples-field").hidden ? 1 : find("input", "samples").valueAsNumber,
    thinking: find("input", "thinking").checked,
  };
}

/** @param {Answer} [previous] What it follows up. The server then takes that answer's documents, not the list's. */
async function ask(previous) {
  if (running) return;
  const field = previous ? followUp : question;
  if (!/[^\s\p{Cf}]/u.test(field.value)) {
    problem.textContent = "Type a question first.";
    return field.focus();
  }
  running = new AbortController();
  const { signal } = running;
  const request = { question: field.value, previous: previous?.id, ...settings() };
  swap(askButton, stopButton);
  // Its form goes with the answer that it follows.
  if (previous) stopButton.focus();
  problem.textContent = "";
  // It comes back if the question fails before any of the reply has come.
  let displaced = shownAnswer();
  let ids = previous?.document_ids ?? [];
  beginReply(request);
  try {
    const stopped = new Promise((_, reject) => signal.addEventListener("abort", reject));
    ids = await Promise.race([ready.then(async () => (previous ? ids : chosenDocuments())), stopped]);
    noteAskedAbout(ids.filter((id) => id !== null));
    const documents = previous ? undefined : ids.map((id) => ({ id }));
    const whole = await answer({ ...request, documents }, signal, (event) => {
      displaced = undefined;
      advanceReply(event);
    });
    finishReply(whole);
    if (previous) followForm.reset();
  } catch (error) {
    if (signal.aborted) abandonReply();
    else if (!displaced) abandonReply(explain(error, ids));
    else {
      showAnswer(displaced);
      problem.textContent = previous && isGone(error) ? GONE : explain(error, ids);
    }
  } finally {
    running = undefined;
    if (previous && document.activeElement === stopButton) followUp.focus();
    swap(stopButton, askButton);
  }
}

/**
 * @param {HTMLElement} from
 * @param {HTMLElement} to
 */
function swap(from, to) {
  const hadFocus = document.activeElement === from;
  to.hidden = false;
  from.hidden = true;
  if (hadFocus) to.focus();
}

onSubmit(form, ask);
onSubmit(followForm, () => {
  // The options are in the other form.
  if (form.reportValidity()) ask(shownAnswer());
});
onReplyChange(() => {
  const shown = shownAnswer();
  // The server refuses to go on without a document that has been deleted.
  followForm.hidden = !shown || !FOLLOWABLE.includes(shown.status) || shown.document_ids.includes(null);
});
stopButton.addEventListener("click", () => running?.abort());
form.addEventListener("keydown", (event) => {
  // While an input method composes, Enter and Escape are its own. Safari says so only by this key code.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.key === "Escape") running?.abort();
  if (event.key === "Enter" && !event.shiftKey && event.target === question) {
    event.preventDefault();
    if (!event.repeat) form.requestSubmit();
  }
});
// The browser cannot point at a field that is folded away.
options.addEventListener("invalid", () => options.setAttribute("open", ""), { capture: true });
ready.then(({ judge }) => {
  find("label", "samples-field").hidden = !judge;
});
