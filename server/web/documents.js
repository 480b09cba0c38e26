// The documents that questions and checks are about, and the uploads that are to join them.

/** @import { DocumentInfo } from "./types.js" */

import { json, Problem, posting } from "./api.js";
import { action, entry, find, make, onSubmit } from "./dom.js";
import { indexingNote } from "./indexing.js";
import { ready } from "./readiness.js";
import { rememberTitle, titleOf } from "./titles.js";
import { closeDocument, enterViewer, openDocument } from "./viewer.js";
import { dotted, explain, sizeOf } from "./words.js";

/** @typedef {{name: string, body: FormData | {text: string, title: string}}} Upload */

const list = find("ul", "documents");
/** Uploads go one at a time, so that a dropped folder's worth does not swamp the server. */
let uploads = Promise.resolve();

const rows = () => [...list.querySelectorAll("li")];
const ids = () => rows().flatMap((row) => row.dataset.id ?? []);

/** The request's `documents`, once uploads have ended. It refuses to go on without one that failed. */
export async function chosenDocuments() {
  for (let awaited; awaited !== uploads; await awaited) awaited = uploads;
  if (ids().length < rows().length) throw new Error("a document could not be read; mend that or remove it first");
  if (ids().length === 0) throw new Error("add a document first");
  return ids().map((id) => ({ id }));
}

/**
 * @param {Upload} source
 * @param {HTMLLIElement} row
 */
export function upload(source, row = list.appendChild(make("li"))) {
  delete row.dataset.id;
  row.replaceChildren(entry(source.name, "Reading…"), removal(row, source.name));
  uploads = uploads.then(async () => {
    await ready;
    if (!row.isConnected) return;
    try {
      /** @type {DocumentInfo} */
      const info = await json("v1/documents", posting(source.body));
      if (!row.isConnected) return;
      choose(info, row);
      // Any other encoding was guessed, or named by someone who may wish to try again.
      if (info.encoding && !/^utf-/i.test(info.encoding) && source.body instanceof FormData) {
        const summary = make("summary", {}, "Wrong characters? Name the encoding");
        row.append(make("details", {}, summary, retryForm("encoding", source, row)));
      }
    } catch (error) {
      refuse(source, row, error);
    }
  });
}

/**
 * @param {DocumentInfo} info
 * @param {HTMLLIElement} row
 */
export function choose(info, row = list.appendChild(make("li"))) {
  rememberTitle(info);
  const title = titleOf(info.id);
  const open = (/** @type {HTMLElement} */ button) => {
    openDocument(info.id);
    enterViewer(button);
  };
  rows()
    .find((other) => other.dataset.id === info.id)
    ?.remove();
  row.dataset.id = info.id;
  row.replaceChildren(
    entry(title, dotted(sizeOf(info), info.encoding), open),
    removal(row, title),
    ...(info.index === "pending" ? [indexingNote(info)] : []),
    ...info.warnings.map((warning) => make("p", { className: "note warn" }, warning)),
  );
  openDocument(info.id);
}

/** @param {string} id */
export function unchoose(id) {
  for (const row of rows()) if (row.dataset.id === id) row.remove();
  closeDocument(id);
}

/**
 * Puts these in place of the documents that are chosen. Uploads stay, under way or failed.
 * @param {DocumentInfo[]} infos
 */
export function chooseOnly(infos) {
  for (const id of ids()) unchoose(id);
  for (const info of infos) choose(info);
}

/**
 * @param {HTMLLIElement} row
 * @param {string} name
 */
function removal(row, name) {
  return action("Remove", name, () => {
    row.remove();
    if (row.dataset.id) closeDocument(row.dataset.id);
    find("button", "add-files").focus();
  });
}

/**
 * @param {Upload} source
 * @param {HTMLLIElement} row
 * @param {unknown} error
 */
function refuse(source, row, error) {
  const note = make("p", { className: "note bad" }, explain(error));
  row.replaceChildren(entry(source.name, "Not added"), removal(row, source.name), note);
  const field = error instanceof Problem && remedy(error);
  if (field && source.body instanceof FormData) {
    row.append(retryForm(field, source, row));
    row.querySelector("input")?.focus();
  } else {
    const retry = action("Try again", `with ${source.name}`, () => upload(source, row));
    row.append(make("div", {}, retry));
  }
}

/**
 * The field of the upload, if any, that could mend it.
 * @param {Problem} problem
 */
function remedy({ code, message }) {
  if (code === "password_required") return "password";
  return /\bencoding\b/.test(message) ? "encoding" : undefined;
}

/**
 * @param {"password" | "encoding"} field
 * @param {Upload} source
 * @param {HTMLLIElement} row
 */
function retryForm(field, source, row) {
  const isSecret = field === "password";
  const input = make("input", { type: isSecret ? "password" : "text", required: true, autocomplete: "off" });
  const label = make("label", {}, isSecret ? "Password" : "Encoding, such as gbk, big5 or windows-1252", input);
  const form = make("form", {}, label, make("button", { type: "submit" }, isSecret ? "Unlock" : "Read again"));
  onSubmit(form, () => {
    if (source.body instanceof FormData) source.body.set(field, input.value);
    upload(source, row);
    row.querySelector("button")?.focus();
  });
  return form;
}
