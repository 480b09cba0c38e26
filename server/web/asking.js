// The question's form: asks, and stops.

import { answer } from "./api.js";
import { noteAskedAbout } from "./discarding.js";
import { chosenDocuments } from "./documents.js";
import { find, onSubmit } from "./dom.js";
import { showAnswer } from "./following.js";
import { ready } from "./readiness.js";
import { abandonReply, advanceReply, beginReply, finishReply, shownAnswer } from "./reply.js";
import { explain } from "./words.js";

const form = find("form", "ask-form");
const question = find("textarea", "question");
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
    question: question.value,
    ...(quoting === "free" ? { quoting } : { quote_unit: quoting }),
    reading: find("select", "reading").value,
    max_evidence: find("input", "max-evidence").valueAsNumber,
    max_tokens: find("input", "max-tokens").valueAsNumber,
    samples: find("label", "samples-field").hidden ? 1 : find("input", "samples").valueAsNumber,
    thinking: find("input", "thinking").checked,
  };
}

async function ask() {
  if (running) return;
  if (!/[^\s\p{Cf}]/u.test(question.value)) {
    problem.textContent = "Type a question first.";
    return question.focus();
  }
  running = new AbortController();
  const { signal } = running;
  const request = settings();
  swap(askButton, stopButton);
  problem.textContent = "";
  // It comes back if the question fails before any of the reply has come.
  let displaced = shownAnswer();
  /** @type {string[]} */
  let ids = [];
  beginReply(request.question);
  try {
    const stopped = new Promise((_, reject) => signal.addEventListener("abort", reject));
    ids = await Promise.race([ready.then(chosenDocuments), stopped]);
    noteAskedAbout(ids);
    const whole = await answer({ ...request, documents: ids.map((id) => ({ id })) }, signal, (event) => {
      displaced = undefined;
      advanceReply(event);
    });
    finishReply(whole);
  } catch (error) {
    if (signal.aborted) abandonReply();
    else if (!displaced) abandonReply(explain(error, ids));
    else {
      showAnswer(displaced);
      problem.textContent = explain(error, ids);
    }
  } finally {
    running = undefined;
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
