// Takes back an upload that turned out unwanted. The same file under the same title is stored once, so this must
// spare a document that was there before, or that anything has come to rest on.

/** @import { DocumentInfo } from "./types.js" */

import { answersLostWith, json, send } from "./api.js";
import { chosenIds, tell } from "./documents.js";
import { forgetTitle } from "./titles.js";
import { closeDocument } from "./viewer.js";

/** The server counts neither a reply that is being written nor one that only lists the document. */
const askedAbout = new Set();

/** @param {string[]} ids */
export function noteAskedAbout(ids) {
  for (const id of ids) askedAbout.add(id);
}

/** Returns a test of whether a document was stored after this call. It goes by the server's clock alone. */
export async function newnessTest() {
  /** @type {{data: DocumentInfo[]}} */
  const { data } = await json("v1/documents?limit=1");
  return (/** @type {DocumentInfo} */ info) =>
    data.every((newest) => Date.parse(info.created_at) > Date.parse(newest.created_at));
}

/** @param {DocumentInfo} info One that this page added to the store. */
export async function discard({ id, title }) {
  try {
    const hasAnswers = (await answersLostWith(id)) > 0 || askedAbout.has(id);
    if (hasAnswers) return tell(`An earlier copy of “${title}” stays under Stored, since it was asked about.`);
    if (chosenIds().includes(id)) return;
    await send(`v1/documents/${id}`, { method: "DELETE" });
    closeDocument(id);
    forgetTitle(id);
  } catch {
    tell(`An unwanted copy of “${title}” may still be on the server. Delete it under Stored.`);
  }
}
