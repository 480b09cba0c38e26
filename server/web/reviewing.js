// The form that starts a batch, and the list of batches.

/** @import { Batch } from "./types.js" */

import { json, posting } from "./api.js";
import { onProgress, progressOf, watchBatch } from "./batch.js";
import { entry, find, make, onSubmit } from "./dom.js";
import { chosenCollection, listCollections } from "./folders.js";
import { showPaged } from "./paged.js";
import { ready } from "./readiness.js";
import { onTabShown } from "./tabs.js";
import { count, dotted, explain, when } from "./words.js";

const checklist = find("textarea", "checklist");
const picker = find("input", "checklist-file");
const startButton = find("button", "start-batch");
const problem = find("p", "review-problem");

/** @param {() => Promise<void>} work */
async function attempt(work) {
  problem.textContent = "";
  await work().catch((error) => problem.replaceChildren(explain(error)));
}

/**
 * @param {Blob | string} body
 * @returns {Promise<{question: string, answer_type: string | object}[]>}
 */
async function questionsOf(body) {
  /** @type {{questions: [], warnings: string[]}} */
  const { questions, warnings } = await json("v1/checklists", { method: "POST", body });
  find("ul", "checklist-warnings").replaceChildren(...warnings.map((warning) => make("li", {}, warning)));
  return questions;
}

/**
 * Shows the file's questions as a table that can be edited.
 * @param {File} file
 */
async function load(file) {
  const cell = (/** @type {string} */ text) => (/[";\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const rows = (await questionsOf(file)).map(
    ({ question, answer_type: type }) =>
      `${cell(question)};${cell(typeof type === "string" ? type : JSON.stringify(type))}`,
  );
  checklist.value = ["question;answer_type", ...rows].join("\n");
  checklist.dispatchEvent(new Event("input"));
}

async function start() {
  const questions = await questionsOf(checklist.value);
  await ready;
  /** @type {Batch} */
  const batch = await json("v1/batches", posting({ documents: [{ collection: await chosenCollection() }], questions }));
  listBatches();
  watchBatch(batch.id);
}

/** @param {Batch} batch */
function particulars(batch) {
  return dotted(count(batch.questions.length, "question"), progressOf(batch), when(batch.created_at));
}

function listBatches() {
  const name = (/** @type {Batch} */ batch) => batch.questions[0] ?? "";
  showPaged(find("div", "batches"), {
    path: "v1/batches",
    whenEmpty: "No batches are stored.",
    name,
    entry: (batch) =>
      Object.assign(
        entry(name(batch), particulars(batch), () => watchBatch(batch.id)),
        { id: batch.id },
      ),
    consequence: async () => "Its answers and their corrections go with it. The documents stay.",
    onDeleted: () => void watchBatch(),
  });
}

onProgress((batch) => document.querySelector(`#${batch.id} .small`)?.replaceChildren(particulars(batch)));
onSubmit(find("form", "review-form"), async () => {
  if (startButton.ariaDisabled) return;
  startButton.ariaDisabled = "true";
  await attempt(start);
  startButton.ariaDisabled = null;
});
find("button", "load-checklist").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  const [file] = picker.files ?? [];
  picker.value = "";
  if (file) attempt(() => load(file));
});
onTabShown("review", () => {
  attempt(listCollections);
  listBatches();
  watchBatch();
});
