// Earlier answers: their list, and opening one from it or from the address.

/** @import { Answer } from "./types.js" */

import { json } from "./api.js";
import { isAsking } from "./asking.js";
import { chooseOnly } from "./documents.js";
import { entry, find } from "./dom.js";
import { showPaged } from "./paged.js";
import { beginReply, finishReply, forgetReply } from "./reply.js";
import { showTab } from "./tabs.js";
import { dotted, explain, statusOf, when } from "./words.js";

const POLL_MS = 1000;

/** The answer that was asked for last, as replies may come in any order. */
let wanted = "";

/**
 * Brings its documents back too, so that the next question is about them.
 * @param {string} id
 */
async function openAnswer(id) {
  const problem = find("p", "ask-problem");
  wanted = id;
  problem.textContent = "";
  showTab("ask");
  try {
    /** @type {Answer} */
    const answer = await json(`v1/answers/${id}`);
    // Answers stored without `document_ids` still name the documents that they quote.
    const places = answer.evidence.flatMap(({ location, also_at }) => (location ? [location, ...also_at] : []));
    const ids = new Set([...answer.document_ids, ...places.map((place) => place.document_id)]);
    const infos = await Promise.all([...ids].map((document) => json(`v1/documents/${document}`)));
    if (wanted !== id) return;
    if (isAsking()) throw new Error("a question is being answered; stop it or let it end before opening another");
    chooseOnly(infos);
    beginReply(answer.question);
    finishReply(answer);
    await follow(answer);
  } catch (error) {
    problem.textContent = explain(error);
  }
}

/**
 * Shows a background answer as it grows, for as long as it is the one that is open.
 * @param {Answer} answer
 */
async function follow(answer) {
  const isOpen = () => location.hash === `#${answer.id}`;
  while (answer.status === "queued" || answer.status === "running") {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    /** @type {Answer | undefined} */
    const now = isOpen() ? await json(`v1/answers/${answer.id}`) : undefined;
    if (!now || !isOpen()) return;
    // One that was begun again may have other quotes.
    const grows = answer.evidence.every((quote, index) => quote.text === now.evidence[index]?.text);
    if (!grows) beginReply(now.question);
    finishReply(now);
    answer = now;
  }
}

function openFromAddress() {
  if (/^#ans_\w+$/.test(location.hash)) openAnswer(location.hash.slice(1));
}

/** @param {Answer} answer */
function answerEntry(answer) {
  const { name, tone } = statusOf(answer);
  const button = entry(answer.question, dotted(name, when(answer.created_at)), () => {
    openAnswer(answer.id);
    find("button", "ask-tab").focus();
  });
  if (tone) button.classList.add(tone);
  return button;
}

export function listAnswers() {
  showPaged(find("div", "history"), {
    path: "v1/answers",
    whenEmpty: "No answers are stored.",
    name: (/** @type {Answer} */ answer) => answer.question,
    entry: answerEntry,
    consequence: "Its documents stay.",
    onDeleted: forgetReply,
  });
}

find("button", "history-tab").addEventListener("click", listAnswers);
window.addEventListener("hashchange", openFromAddress);
openFromAddress();
