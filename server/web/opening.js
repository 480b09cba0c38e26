// Opens a stored answer, from the history or from the address.

/** @import { Answer, DocumentInfo } from "./types.js" */

import { describe, isGone, json } from "./api.js";
import { isAsking } from "./asking.js";
import { choose, chosenIds, onListChange, rows, settled } from "./documents.js";
import { find } from "./dom.js";
import { showAnswer } from "./following.js";
import { addressAnswer, addressedAnswer, onAddress } from "./navigation.js";
import { clearReply, onReplyChange, quotesFrom, shownAnswer } from "./reply.js";
import { quotedTitle, rememberTitles } from "./titles.js";
import { openUnlessOpen } from "./viewer.js";
import { explain } from "./words.js";

const problem = find("p", "ask-problem");
const addButton = find("button", "add-sources");

/** The answer that was asked for last, as replies may come in any order. */
let wanted = "";

/**
 * The list of documents stays as the user made it. Only an empty one gets the answer's.
 * @param {string} id
 */
export async function openAnswer(id) {
  wanted = id;
  problem.textContent = "";
  try {
    /** @type {Answer} */
    const answer = await json(`v1/answers/${id}`);
    const infos = await describeAll(sourcesOf(answer));
    if (wanted !== id) return;
    if (isAsking()) throw new Error("a question is being answered; stop it or let it end before opening another");
    rememberTitles(infos);
    if (rows().length === 0) for (const info of infos) choose(info);
    showAnswer(answer);
    if (infos[0]) openUnlessOpen(infos[0].id);
  } catch (error) {
    if (wanted !== id) return;
    problem.textContent = explain(error);
    if (isGone(error)) addressAnswer(shownAnswer()?.id);
  }
}

/**
 * The open answer went with the document if it may hold its text, which only the server can say.
 * @param {string} documentId Of one that was deleted.
 */
export async function reopenWithout(documentId) {
  const answer = shownAnswer();
  if (quotesFrom(documentId)) return clearReply();
  if (!answer?.document_ids.includes(documentId)) return;
  /** @type {Answer | undefined} */
  const now = await json(`v1/answers/${answer.id}`).catch(() => undefined);
  if (shownAnswer()?.id !== answer.id) return;
  if (now) showAnswer(now);
  else clearReply();
}

/** @param {Answer} answer */
function sourcesOf({ document_ids: ids, evidence }) {
  // Answers stored without `document_ids` still name the documents that they quote.
  const places = evidence.flatMap(({ location, also_at }) => (location ? [location, ...also_at] : []));
  return [...new Set([...ids, ...places.map((place) => place.document_id)])].filter((id) => id !== null);
}

/**
 * @param {string[]} ids
 * @returns {Promise<DocumentInfo[]>} Those that are still stored.
 */
async function describeAll(ids) {
  return (await Promise.all(ids.map(describe))).filter((info) => info !== undefined);
}

function unlisted() {
  const answer = shownAnswer();
  return answer ? sourcesOf(answer).filter((id) => !chosenIds().includes(id)) : [];
}

/** Says where the open answer's documents differ from those that the next question would be about. */
function showSources() {
  const titles = unlisted().map(quotedTitle);
  const deleted = shownAnswer()?.document_ids.filter((id) => id === null).length;
  const notes = [
    titles.length > 0 && `This answer was asked of ${titles.join(", ")}, which your list lacks.`,
    deleted && `${deleted} of its documents ${deleted === 1 ? "has" : "have"} been deleted since.`,
  ].filter(Boolean);
  find("p", "sources-text").textContent = notes.join(" ");
  find("div", "sources").hidden = notes.length === 0;
  addButton.hidden = titles.length === 0;
}

async function openFromAddress() {
  const id = addressedAnswer();
  // The list that a reload brings back comes first.
  await settled();
  if (id) openAnswer(id);
}

addButton.addEventListener("click", async () => {
  try {
    const ids = unlisted();
    const infos = await describeAll(ids);
    for (const info of infos) choose(info);
    if (infos.length < ids.length) throw new Error("a document of this answer is no longer stored");
    find("textarea", "question").focus();
  } catch (error) {
    problem.textContent = explain(error);
  }
});
onListChange(showSources);
onReplyChange(showSources);
onAddress(openFromAddress);
openFromAddress();
