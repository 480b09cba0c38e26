// Sends a document to the server, and offers what could mend a failure.

/** @import { DocumentInfo } from "./types.js" */

import { Problem, storeDocument } from "./api.js";
import { discard, newnessTest } from "./discarding.js";
import { addRow, choose, onListChange, showBusy, showFailed, showProgress, tell } from "./documents.js";
import { action, make, onSubmit } from "./dom.js";
import { ready } from "./readiness.js";
import { rememberPassword } from "./scans.js";
import { openDocument } from "./viewer.js";

/**
 * @typedef {object} Upload
 * @property {string} name
 * @property {FormData | {text: string, title: string}} body
 * @property {DocumentInfo} [made] The document that its last reading added to the store, if that was not there before.
 */

/** Uploads go one at a time, so that a dropped folder's worth does not swamp the server. */
let uploads = Promise.resolve();
/** For the upload under way. @type {() => unknown} */
let stopIfRemoved = () => {};
onListChange(() => stopIfRemoved());

/** @param {Upload} source */
export function upload(source, row = addRow()) {
  delete row.dataset.id;
  row.dataset.name = source.name;
  tell("");
  showBusy(row, source.name);
  uploads = uploads.then(() => store(source, row)).catch((error) => refuse(source, row, error));
}

/**
 * @param {Upload} source
 * @param {HTMLLIElement} row
 */
async function store(source, row) {
  await ready;
  if (!row.isConnected) return;
  const isNew = await newnessTest();
  if (!row.isConnected) return;
  const stop = new AbortController();
  let pagesLeft = 0;
  // Near the end the server may store the file all the same, and only the reply says under which id.
  stopIfRemoved = () => !row.isConnected && pagesLeft > 1 && stop.abort();
  const info = await storeDocument(source.body, stop.signal, ({ pages_done: done, pages_total: total }) => {
    pagesLeft = total - done;
    showProgress(row, `Reading scanned page ${done + 1} of ${total}…`);
    stopIfRemoved();
  });
  if (!row.isConnected) return isNew(info) ? discard(info) : undefined;

  const password = source.body instanceof FormData && source.body.get("password");
  if (password) rememberPassword(info.id, `${password}`);
  const earlier = source.made;
  if (earlier?.id !== info.id) source.made = isNew(info) ? info : undefined;
  choose(info, row);
  openDocument(info.id);
  // Any other encoding was guessed, or named by someone who may wish to try again.
  if (info.encoding && !/^utf-/i.test(info.encoding) && source.body instanceof FormData) {
    const summary = make("summary", {}, "Wrong characters? Name the encoding");
    row.append(make("details", {}, summary, retryForm("encoding", source, row)));
  }
  if (earlier && earlier.id !== info.id) await discard(earlier);
}

/**
 * @param {Upload} source
 * @param {HTMLLIElement} row
 * @param {unknown} error
 */
function refuse(source, row, error) {
  const field = error instanceof Problem && source.body instanceof FormData && remedy(error);
  const retry = action("Try again", `with ${source.name}`, () => upload(source, row));
  showFailed(row, source.name, error, field ? retryForm(field, source, row) : make("div", {}, retry));
  row.querySelector("input")?.focus();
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
