// Follows a document's indexing, for as long as its row is on the page.

/** @import { DocumentInfo } from "./types.js" */

import { json, Problem } from "./api.js";
import { make } from "./dom.js";
import { indexingOf } from "./words.js";

const POLL_MS = 1000;

/** One request at a time, so that a long list does not use up a key's rate. */
let polls = Promise.resolve();

/**
 * A note that removes itself once the index is ready.
 * @param {DocumentInfo} info
 */
export function indexingNote(info) {
  // The list is a live region, and a screen reader would read out every step.
  const note = make("p", { className: "small indexing", ariaLive: "off" }, indexingOf(info));
  follow(note, info);
  return note;
}

/**
 * @param {HTMLElement} note
 * @param {DocumentInfo} info
 */
function follow(note, info) {
  polls = polls.then(async () => {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    if (!note.isConnected) return;
    try {
      /** @type {DocumentInfo} */
      const now = await json(`v1/documents/${info.id}`);
      if (now.index === "ready") return note.remove();
      note.textContent = indexingOf(now);
    } catch (error) {
      // The next question says what is wrong.
      if (error instanceof Problem && ["not_found", "unauthorized"].includes(error.code)) return note.remove();
    }
    follow(note, info);
  });
}
