// How the page words numbers, places, statuses and errors.

/** @import { Answer, DocumentInfo, Place } from "./types.js" */

import { plainTitleOf, quotedTitle } from "./titles.js";

/** @typedef {{tone: string, name: string, meaning: string}} Status */

const MAYBE_MISSED = "The model found no answer, but may have missed it, so EAR is unsure.";

/** @type {Record<Answer["status"], Status>} */
const STATUSES = {
  answered: {
    tone: "good",
    name: "Quotes verified",
    meaning: "The quotes are real, but the answer was not checked against them. Read them to see if it follows.",
  },
  unsupported: {
    tone: "warn",
    name: "Unsure",
    meaning: "EAR is unsure, so it gives no answer. The model’s quotes do not bear out what it wrote.",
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
/** In place of `answered`, where a checker has read the answer. */
const SUPPORTED = {
  tone: "good",
  name: "Supported",
  meaning: "The quotes are real, and a second model finds that they support the answer. It can err, so read them.",
};

const FIELD = /`([^`]+)`/g;
const POSITION = /documents\[(\d+)\]/g;
/** What the page calls the API's fields. */
const LABELS = new Map([
  ['reading: "select"', "the option “The best passages”"],
  ["max_tokens", "“Most tokens in the reply”"],
  ["max_evidence", "“Most quotes”"],
  ["thinking", "“Let the model think first”"],
  ["samples", "“Evidence sets to judge”"],
]);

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

/**
 * Rounding never makes an estimate certain.
 * @param {number} chance
 */
export function percent(chance) {
  if (chance > 0.99) return "over 99%";
  return chance < 0.01 ? "under 1%" : `${Math.round(chance * 100)}%`;
}

/** @param {string} timestamp */
export function when(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {Place} place */
export function placeOf({ page_start: first, page_end: last, label }) {
  return dotted(first !== null && (first === last ? `page ${first}` : `pages ${first}–${last}`), label);
}

/** @param {Place} place */
export function ocrOf({ ocr }) {
  if (!ocr) return "";
  return ocr.confidence === null ? "read by OCR" : `read by OCR, ${Math.round(100 * ocr.confidence)}% sure`;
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
 * Empty unless there is an answer that was checked.
 * @param {Answer} answer
 */
export function supportOf({ status, support }) {
  return status === "answered" && support !== null ? `Estimated chance that it is right: ${percent(support)}` : "";
}

/**
 * Empty unless a user has marked it.
 * @param {Answer} answer
 */
export function feedbackOf({ feedback }) {
  if (!feedback) return "";
  if (feedback.answer === null) return feedback.correct ? "Confirmed" : "Marked as wrong";
  return `Corrected: ${feedback.answer || "the documents do not say"}`;
}

/**
 * @param {Answer} answer
 * @returns {Status}
 */
export function statusOf(answer) {
  const usual = supportOf(answer) ? SUPPORTED : STATUSES[answer.status];
  const status = answer.attempt === "" ? { ...usual, meaning: MAYBE_MISSED } : usual;
  const meaning = answer.error ? explain(answer.error.detail, answer.document_ids) : status.meaning;
  return {
    ...status,
    meaning,
    name: dotted(status.name, isPartial(answer) && (answer.reading.tokens_read ? "partly read" : "nothing read")),
  };
}

/** @param {Pick<Answer, "warnings" | "document_ids">} reply */
export function warningsOf({ warnings, document_ids: ids }) {
  return warnings.map((warning) => {
    // A file's own warning opens with its document's position and title. The rest may repeat the file's text.
    for (const [index, id] of ids.entries()) {
      const label = `documents[${index}] (${plainTitleOf(id)}): `;
      if (warning.startsWith(label)) return `${quotedTitle(id)}: ${warning.slice(label.length)}`;
    }
    return warning
      .replace(FIELD, (whole, field) => LABELS.get(field) ?? whole)
      .replace(POSITION, (_, index) => quotedTitle(ids[index]));
  });
}

/**
 * A problem's detail is a clause in the API's terms; this makes it a sentence in the page's.
 * @param {unknown} error
 * @param {(string | null)[]} [ids] The documents of the request that failed.
 */
export function explain(error, ids = []) {
  const raw = error instanceof Error ? error.message : String(error);
  const [, kind, id] = /there is no (document|answer) with the id "(.*)"/.exec(raw) ?? [];
  if (kind === "answer") return "There is no answer at this address: it was deleted, or is stored under another key.";
  const name = quotedTitle(id);
  if (kind) return `${name.startsWith("“") ? name : "That document"} is no longer stored. Remove it, or add it again.`;
  const detail = raw
    .replace(FIELD, (_, field) => LABELS.get(field) ?? field)
    .replace(/"?\b(doc|ans)_[\da-f]{16,}\b"?/g, (whole, prefix) =>
      prefix === "doc" ? quotedTitle(whole.replaceAll('"', "")) : "another answer",
    )
    .replace(POSITION, (_, index) => (index in ids ? quotedTitle(ids[index]) : `document ${Number(index) + 1}`));
  return `${detail.charAt(0).toUpperCase()}${detail.slice(1)}${detail.endsWith(".") ? "" : "."}`;
}
