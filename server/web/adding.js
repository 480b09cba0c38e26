// The ways in for a new document: the file picker, a drop, and pasting.

import { find } from "./dom.js";
import { addDropped } from "./folders.js";
import { openDialog } from "./navigation.js";
import { upload } from "./uploading.js";

const TITLE_WORDS = /\S[^\n]{0,39}/u;

const picker = find("input", "files");
const dialog = find("dialog", "paste-dialog");
const form = find("form", "paste-form");
const pasted = find("textarea", "paste-text");

/** @param {FileList | File[] | null} files */
function addFiles(files) {
  for (const file of files ?? []) {
    const body = new FormData();
    body.set("file", file);
    // A form escapes quotation marks in a file's name, and not in a field.
    body.set("title", file.name);
    upload({ name: file.name, body });
  }
}

find("button", "add-files").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  addFiles(picker.files);
  picker.value = "";
});

document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
document.addEventListener("dragleave", (event) => {
  if (!event.relatedTarget) document.body.classList.remove("dropping");
});
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  addFiles(items.flatMap((item) => (item.webkitGetAsEntry()?.isDirectory ? [] : (item.getAsFile() ?? []))));
  for (const entry of items.map((item) => item.webkitGetAsEntry()))
    if (entry?.isDirectory) addDropped(/** @type {FileSystemDirectoryEntry} */ (entry));
});

find("button", "add-text").addEventListener("click", () => openDialog(dialog));
find("button", "paste-cancel").addEventListener("click", () => dialog.close());
form.addEventListener("submit", () => {
  const text = pasted.value;
  const title = find("input", "paste-title").value.trim() || (TITLE_WORDS.exec(text)?.[0].trim() ?? "");
  upload({ name: title, body: { text, title } });
  form.reset();
});
