// The open batch: its progress, its results and their files.

/** @import { Batch } from "./types.js" */

import { isGone, json, send } from "./api.js";
import { find, make } from "./dom.js";
import { keep, kept } from "./kept.js";
import { resetResults, showResults } from "./results.js";
import { count, dotted, explain } from "./words.js";

const POLL_MS = 1000;
/** The results are fetched whole, so a large batch's are fetched rarely. */
const PAUSE_PER_FETCH = 20;
const STATUSES = { queued: "Waiting", running: "Running", completed: "Completed", cancelled: "Cancelled" };

const section = find("section", "batch");
const problem = find("p", "review-problem");

/** @type {string | null} */
let open = kept("batch");
/** Whose questions the filter has. */
let filtered = "";
/** Only the latest watch goes on. */
let watches = 0;

/** @param {Batch} batch */
export function progressOf({ status, done, total, seconds_left: left }) {
  const minutes = left !== null && `about ${count(Math.max(1, Math.ceil(left / 60)), "minute")} left`;
  return dotted(STATUSES[status], `${done.toLocaleString("en")} of ${count(total, "answer")}`, minutes);
}

/**
 * Follows it until it ends, or another tab is shown.
 * @param {string | null} id The open one by default, whose answers may have been corrected meanwhile.
 */
export async function watchBatch(id = open) {
  const own = ++watches;
  const isWatched = () => own === watches && !find("div", "review-panel").hidden;
  open = id;
  keep("batch", id);
  section.hidden ||= id !== filtered;
  let [shown, nextFetch] = [-1, 0];
  try {
    while (id && isWatched()) {
      /** @type {Batch} */
      const batch = await json(`v1/batches/${id}`);
      if (!isWatched()) return;
      const hasEnded = showProgress(batch);
      if (batch.done !== shown && (hasEnded || Date.now() >= nextFetch)) {
        const began = Date.now();
        const lines = (await (await send(`v1/batches/${id}/results`)).text()).split("\n").filter(Boolean);
        if (!isWatched()) return;
        showResults(lines.map((line) => JSON.parse(line)));
        [shown, nextFetch] = [batch.done, Date.now() + PAUSE_PER_FETCH * (Date.now() - began)];
      }
      if (hasEnded) return;
      await new Promise((resume) => setTimeout(resume, POLL_MS));
    }
  } catch (error) {
    if (own !== watches) return;
    if (isGone(error)) watchBatch(null);
    else problem.textContent = `${explain(error)} The batch goes on; choose it below to follow it again.`;
  }
}

/**
 * Returns whether it has ended.
 * @param {Batch} batch
 */
function showProgress(batch) {
  const hasEnded = ["completed", "cancelled"].includes(batch.status);
  if (filtered !== batch.id) resetResults(batch.questions);
  filtered = batch.id;
  section.hidden = false;
  find("h2", "batch-status").textContent = progressOf(batch);
  find("button", "cancel-batch").hidden = hasEnded;
  Object.assign(find("progress", "batch-bar"), { hidden: hasEnded, value: batch.done / (batch.total || 1) });
  section.dispatchEvent(new CustomEvent("batchprogress", { detail: batch }));
  return hasEnded;
}

/** @param {(batch: Batch) => void} listener */
export function onProgress(listener) {
  section.addEventListener("batchprogress", (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

/**
 * @param {string} id
 * @param {() => Promise<unknown>} work
 */
function onClick(id, work) {
  find("button", id).addEventListener("click", () => {
    problem.textContent = "";
    work().catch((error) => problem.replaceChildren(explain(error)));
  });
}

onClick("cancel-batch", async () => {
  await send(`v1/batches/${open}/cancel`, { method: "POST" });
  find("h2", "batch-status").focus();
  watchBatch();
});
for (const format of ["xlsx", "csv", "jsonl"]) {
  onClick(`download-${format}`, async () => {
    // A plain link could not carry the key.
    const href = URL.createObjectURL(await (await send(`v1/batches/${open}/results?format=${format}`)).blob());
    make("a", { href, download: `results.${format}` }).click();
    URL.revokeObjectURL(href);
  });
}
