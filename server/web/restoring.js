// Keeps the list of documents over a reload. Only ids are kept of those that are stored, so another key sees no titles.

import { describe } from "./api.js";
import { addRow, choose, chosenIds, onListChange, rows, showBusy, showFailed, tell, unchoose } from "./documents.js";
import { action, make } from "./dom.js";
import { keep, kept } from "./kept.js";
import { openUnlessOpen } from "./viewer.js";
import { count } from "./words.js";

const NAME = "A stored document";

/** @type {{ids: string[], unsent: string[]}} */
const before = kept("documents") ?? { ids: [], unsent: [] };
let gone = 0;

/**
 * @param {string} id
 * @param {HTMLLIElement} row
 */
async function restore(id, row) {
  row.dataset.id = id;
  showBusy(row, NAME);
  try {
    const info = await describe(id);
    if (!row.isConnected) return;
    if (info) {
      choose(info, row);
      return openUnlessOpen(id);
    }
    unchoose(id);
    gone++;
    tellLosses();
  } catch (error) {
    const retry = action("Try again", "with this document", () => restore(id, row));
    showFailed(row, NAME, error, make("div", {}, retry));
  }
}

function tellLosses() {
  const losses = before.unsent.map((name) => `“${name}” had not been read when the page was left. Add it again.`);
  if (gone) losses.push(`${count(gone, "document")} left the list: deleted, or stored under another key.`);
  tell(losses.join(" "));
}

function keepList() {
  keep("documents", { ids: chosenIds(), unsent: rows().flatMap(({ dataset }) => (dataset.id ? [] : dataset.name)) });
}

for (const id of before.ids) restore(id, addRow());
tellLosses();
if (before.unsent.length > 0) keepList();
onListChange(keepList);
