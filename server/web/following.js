// Shows a stored answer, and a background one as it grows.

/** @import { Answer } from "./types.js" */

import { json } from "./api.js";
import { find } from "./dom.js";
import { beginReply, finishReply, shownAnswer } from "./reply.js";
import { explain } from "./words.js";

const POLL_MS = 1000;

/** @param {Answer} answer */
export function showAnswer(answer) {
  // A copy, so that whatever followed an earlier showing of it stops.
  const own = { ...answer };
  beginReply(own);
  finishReply(own);
  follow(own).catch((error) => {
    if (shownAnswer()?.id === own.id) find("p", "ask-problem").textContent = explain(error);
  });
}

/**
 * Goes on for as long as the answer is the one that is open.
 * @param {Answer} answer
 */
async function follow(answer) {
  const isOpen = () => shownAnswer() === answer;
  while (answer.status === "queued" || answer.status === "running") {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    /** @type {Answer | undefined} */
    const now = isOpen() ? await json(`v1/answers/${answer.id}`) : undefined;
    if (!now || !isOpen()) return;
    // One that was begun again may have other quotes.
    const grows = answer.evidence.every((quote, index) => quote.text === now.evidence[index]?.text);
    if (!grows) beginReply(now);
    finishReply(now);
    answer = now;
  }
}
