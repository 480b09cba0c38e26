// The list of documents that questions and checks are about.

/** @import { DocumentInfo } from "./types.js" */

import { action, entry, find, make } from "./dom.js";
import { indexingNote } from "./indexing.js";
import { rememberTitles, titled } from "./titles.js";
import { closeDocument, enterViewer, openDocument } from "./viewer.js";
import { dotted, explain, sizeOf } from "./words.js";

const list = find("ul", "documents");

/** A row has `data-id` once the server has its document, and `data-state` while it is busy or has failed. */
export const rows = () => [...list.querySelectorAll("li")];
export const addRow = () => list.appendChild(make("li"));
export const chosenIds = () => rows().flatMap((row) => row.dataset.id ?? []);

/** @param {() => void} listener */
export function onListChange(listener) {
  list.addEventListener("listchange", listener);
}

/** Resolves once no row is busy. */
export async function settled() {
  while (rows().some((row) => row.dataset.state === "busy"))
    await new Promise((resume) => list.addEventListener("listchange", resume, { once: true }));
}

/** The ids for a request, once uploads have ended. It refuses to go on without one that failed. */
export async function chosenDocuments() {
  await settled();
  if (rows().some((row) => row.dataset.state))
    throw new Error("a document could not be read; mend that or remove it first");
  if (rows().length === 0) throw new Error("add a document first");
  return chosenIds();
}

/** @param {string} text About a document that has no row. */
export function tell(text) {
  find("p", "documents-notice").textContent = text;
}

/**
 * @param {HTMLLIElement} row
 * @param {string} name
 */
export function showBusy(row, name) {
  row.replaceChildren(entry(name, "Reading…"), removal(row, name));
  mark(row, "busy");
}

/**
 * @param {HTMLLIElement} row A busy one.
 * @param {string} text
 */
export function showProgress(row, text) {
  row.querySelector(".small")?.replaceChildren(text);
}

/**
 * @param {HTMLLIElement} row
 * @param {string} name
 * @param {unknown} error
 * @param {HTMLElement} remedy
 */
export function showFailed(row, name, error, remedy) {
  const note = make("p", { className: "note bad" }, explain(error));
  row.replaceChildren(entry(name, "Not added"), removal(row, name), note, remedy);
  mark(row, "failed");
}

/** @param {DocumentInfo} info */
export function choose(info, row = addRow()) {
  rememberTitles([info]);
  const open = (/** @type {HTMLElement} */ button) => {
    openDocument(info.id);
    enterViewer(button);
  };
  for (const other of rows()) if (other !== row && other.dataset.id === info.id) other.remove();
  row.dataset.id = info.id;
  const remove = removal(row, "");
  row.replaceChildren(
    entry(titled(make("bdi"), info.id), dotted(sizeOf(info), info.encoding), open),
    titled(remove, info.id, (title) => remove.setAttribute("aria-label", `Remove ${title}`)),
    ...(info.index === "pending" ? [indexingNote(info)] : []),
    ...info.warnings.map((warning) => make("p", { className: "note warn" }, warning)),
  );
  mark(row);
}

/** @param {string} id */
export function unchoose(id) {
  for (const row of rows()) if (row.dataset.id === id) row.remove();
  closeDocument(id);
  changed();
}

/**
 * @param {HTMLLIElement} row
 * @param {string} name
 */
function removal(row, name) {
  return action("Remove", name, () => {
    row.remove();
    if (row.dataset.id) closeDocument(row.dataset.id);
    changed();
    find("button", "add-files").focus();
  });
}

/**
 * @param {HTMLLIElement} row
 * @param {"busy" | "failed"} [state]
 */
function mark(row, state) {
  if (state) row.dataset.state = state;
  else delete row.dataset.state;
  changed();
}

function changed() {
  list.dispatchEvent(new Event("listchange"));
}
