// How the page words numbers, places, statuses and errors.

/** @import { Answer, DocumentInfo, Place } from "./types.js" */

/** @typedef {{tone: string, name: string, meaning: string}} Status */

/** @type {Record<Answer["status"], Status>} */
const STATUSES = {
  answered: {
    tone: "good",
    name: "Quotes verified",
    meaning: "The quotes are real. Read them to see if the answer follows.",
  },
  no_evidence: {
    tone: "warn",
    name: "No evidence",
    meaning: "The model found nothing that answers this in what it read.",
  },
  unverified: {
    tone: "bad",
    name: "Unverified",
    meaning: "A quote is not in the documents. Do not rely on this answer.",
  },
  incomplete: {
    tone: "warn",
    name: "Incomplete",
    meaning: "The reply ran out of tokens before it was finished.",
  },
  queued: { tone: "", name: "Queued", meaning: "This answer waits for the model." },
  running: { tone: "", name: "Running", meaning: "This answer is being written." },
  cancelled: { tone: "warn", name: "Cancelled", meaning: "What is shown is unfinished." },
  failed: { tone: "bad", name: "Failed", meaning: "" },
};

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {(string | number | false | null | undefined)[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** @param {string} timestamp */
export function when(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {Place} place */
export function pagesOf({ page_start: first, page_end: last }) {
  if (first === null) return "";
  return first === last ? `page ${first}` : `pages ${first}–${last}`;
}

/** @param {DocumentInfo} info */
export function sizeOf({ pages, tokens }) {
  return dotted(pages && count(pages, "page"), count(tokens, "token"));
}

/** @param {DocumentInfo} info */
export function indexingOf({ index_progress: { done, total } }) {
  const progress = total === null ? "" : `: ${done.toLocaleString("en")} of ${count(total, "passage")}`;
  return `Indexing${progress}. You can ask already.`;
}

/** @param {Answer} answer */
export function isPartial({ reading }) {
  return reading.tokens_read < reading.tokens_total;
}

/**
 * @param {Answer} answer
 * @returns {Status}
 */
export function statusOf(answer) {
  const status = STATUSES[answer.status];
  const meaning = answer.error ? explain(answer.error.detail) : status.meaning;
  return {
    ...status,
    meaning,
    name: dotted(status.name, isPartial(answer) && (answer.reading.tokens_read ? "partly read" : "nothing read")),
  };
}

/**
 * A problem's detail is a clause with fields in backticks; this makes it a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const detail = (error instanceof Error ? error.message : String(error)).replace(/`(\w+)`/g, "$1");
  return `${detail.charAt(0).toUpperCase()}${detail.slice(1)}${detail.endsWith(".") ? "" : "."}`;
}
