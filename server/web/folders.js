// The choice of a collection, and folders that become one. A file that cannot be read does not stop the rest.

/** @import { DocumentInfo } from "./types.js" */

import { json, Problem, posting } from "./api.js";
import { find, make } from "./dom.js";
import { kept } from "./kept.js";
import { ready } from "./readiness.js";
import { goToTab } from "./tabs.js";
import { count, explain } from "./words.js";

/** @typedef {{path: string, read: () => Promise<File>}} FolderFile */

/** Hidden files, and what systems and editors leave in folders. */
const LITTER = /(^|\/)(\.|~\$|(Thumbs\.db|desktop\.ini|__MACOSX)(\/|$))/;
/** Any other problem would be every file's. */
const OF_ONE_FILE = [
  "unsupported_document",
  "damaged_document",
  "password_required",
  "too_large",
  "invalid_request",
  "internal",
];

const choice = find("select", "collection");
const picker = find("input", "folder");
const progress = find("p", "folder-progress");
const failures = find("ul", "folder-failures");
const warnings = find("ul", "folder-warnings");

let uploads = Promise.resolve();
let waiting = 0;

/** The chosen collection's name, once the folders that are on their way have arrived. */
export async function chosenCollection() {
  await uploads;
  return choice.value;
}

/** @param {string} [name] The one to choose. */
export async function listCollections(name) {
  const options = [];
  for (let cursor = ""; cursor !== null; ) {
    /** @type {{data: {name: string, documents: number}[], next_cursor: string}} */
    const page = await json(`v1/collections?limit=200${cursor && `&cursor=${encodeURIComponent(cursor)}`}`);
    for (const own of page.data)
      options.push(new Option(`${own.name} (${count(own.documents, "document")})`, own.name));
    cursor = page.next_cursor;
  }
  const wanted = name ?? (choice.value || kept("field-collection"));
  choice.replaceChildren(...(options.length > 0 ? options : [new Option("None yet: add or drop a folder", "")]));
  if (options.some(({ value }) => value === wanted)) choice.value = wanted;
}

/** @param {FileSystemDirectoryEntry} folder */
export function addDropped(folder) {
  goToTab("review");
  addFolder(folder.name, filesIn(folder, ""));
}

/**
 * @param {FileSystemDirectoryEntry} folder
 * @param {string} prefix
 * @returns {Promise<FolderFile[]>}
 */
async function filesIn(folder, prefix) {
  const [reader, files] = [folder.createReader(), /** @type {FolderFile[]} */ ([])];
  for (;;) {
    /** @type {FileSystemEntry[]} A call gives only the next few. */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return files;
    for (const entry of entries) {
      const [path, file] = [prefix + entry.name, /** @type {FileSystemFileEntry} */ (entry)];
      if (entry.isFile) files.push({ path, read: () => new Promise((resolve, reject) => file.file(resolve, reject)) });
      else files.push(...(await filesIn(/** @type {FileSystemDirectoryEntry} */ (entry), `${path}/`)));
    }
  }
}

/**
 * @param {string} name
 * @param {FolderFile[] | Promise<FolderFile[]>} files
 */
function addFolder(name, files) {
  if (waiting++ === 0) for (const list of [failures, warnings]) list.replaceChildren();
  uploads = uploads
    .then(async () => upload(name.trim(), await files))
    .catch((error) => failures.prepend(make("li", {}, `“${name}” was not added in full. ${explain(error)}`)))
    .then(() => listCollections(name.trim()))
    .catch(() => {})
    .finally(() => waiting--);
}

/**
 * @param {string} name
 * @param {FolderFile[]} all
 */
async function upload(name, all) {
  await ready;
  const files = all.filter(({ path }) => !LITTER.test(path));
  const tally = { added: 0, replaced: 0, unchanged: 0, "not read": 0 };
  await json("v1/collections", posting({ name }));
  for (const [done, file] of files.entries()) {
    progress.textContent = `Reading file ${done + 1} of ${files.length}…`;
    tally[await put(name, file)]++;
  }
  const parts = Object.entries(tally).map(([outcome, number]) => `${number} ${outcome}`);
  progress.textContent = `${name}: ${parts.join(", ")}.`;
}

/**
 * @param {string} name
 * @param {FolderFile} file
 */
async function put(name, { path, read }) {
  try {
    const body = new FormData();
    // Read now, so that a file which the browser cannot open is not taken for a server that is away.
    body.set("file", new Blob([await (await read()).arrayBuffer()]));
    body.set("title", path);
    /** @type {{outcome: "added" | "replaced" | "unchanged", document: DocumentInfo}} */
    const { outcome, document } = await json(`v1/collections/${encodeURIComponent(name)}/files`, posting(body));
    warnings.append(...document.warnings.map((warning) => make("li", {}, `${path}: ${warning}`)));
    return outcome;
  } catch (error) {
    if (error instanceof Problem && !OF_ONE_FILE.includes(error.code)) throw error;
    failures.append(make("li", {}, `${path}: ${explain(error)}`));
    return "not read";
  }
}

find("button", "add-folder").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  const files = [...(picker.files ?? [])];
  const [name] = files[0]?.webkitRelativePath.split("/") ?? [];
  picker.value = "";
  if (!name) return;
  addFolder(
    name,
    files.map((file) => ({ path: file.webkitRelativePath.slice(name.length + 1), read: async () => file })),
  );
});
window.addEventListener("beforeunload", (event) => waiting > 0 && event.preventDefault());
