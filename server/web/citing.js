// An answer as plain text with its citations. Every reason for doubt goes with it.

/** @import { Answer, Place } from "./types.js" */

import { titleOf } from "./titles.js";
import { ocrOf, placeOf, statusOf, supportOf, warningsOf } from "./words.js";
import { oneLine } from "./wrapping.js";

const QUOTE_LINE = /^\[\d+\] “.*” \(.*\)$/s;
const STATUS_LINE =
  /^(?:Unsure|No evidence|Unverified|Incomplete|Queued|Running|Cancelled|Failed)(?: · \w+ read)?:[^\n]*$/;
const NOTE_LINE = /^(?:Calculation|Estimated chance that it is right|Follow-up|Warning): /;

/**
 * Of an unsupported answer it gives the nearest passages, and nothing that the model wrote.
 * @param {Answer} answer
 */
export function cited(answer) {
  const { name, meaning } = statusOf(answer);
  const isUnsure = answer.status === "unsupported";
  const evidence = isUnsure ? (answer.nearest ?? []) : answer.evidence;
  const marks = evidence.map((_, index) => `[${index + 1}]`);
  const quotes = evidence.flatMap((quote, index) => {
    // A table's header rows share the number of the row that they explain.
    const context = (quote.context ?? []).map(({ text, location }) => quoteLine(flat(text).trim(), location));
    return [...context, quoteLine(oneLine(quote), quote.location)].map((line) => `${marks[index]} ${line}`);
  });
  const lead = isUnsure && quotes.length > 0 ? " The nearest passages follow." : "";
  const calculations = isUnsure ? [] : answer.calculations;
  const notes = [
    ...calculations.map(({ expression, result }) => `Calculation: ${flat(expression)} = ${result}`),
    supportOf(answer),
    answer.previous && "Follow-up: the question goes on from an earlier one.",
    ...warningsOf(answer).map((warning) => `Warning: ${flat(warning)}`),
  ];
  const paragraphs = [
    answer.question,
    answer.answer && `${answer.answer} ${marks.join("")}`.trim(),
    answer.status !== "answered" && `${name}: ${meaning}${lead}`,
    quotes.join("\n"),
    notes.filter(Boolean).join("\n"),
  ];
  // Blank lines part the paragraphs and nothing else, so that `withoutFrame` can tell them apart.
  return paragraphs.flatMap((part) => (part ? part.trim().replace(/\n\s*\n/g, "\n") : [])).join("\n\n");
}

/**
 * @param {string} text
 * @param {Place | null} place
 */
function quoteLine(text, place) {
  const source = place ? [titleOf(place.document_id), placeOf(place), ocrOf(place)] : ["NOT IN THE DOCUMENTS"];
  return `“${text}” (${flat(source.filter(Boolean).join(", "))})`;
}

/** @param {string} text */
function flat(text) {
  return text.replace(/\s+/g, " ");
}

/**
 * Where pasted text holds what `cited` wrote, sets the question, the answer, the status and the notes apart.
 * @param {string} pasted
 */
export function withoutFrame(pasted) {
  const paragraphs = pasted.trim().split(/\n\s*\n/);
  const linesOf = (/** @type {number} */ at) => paragraphs[at]?.split("\n").map((line) => line.trim()) ?? [""];
  const frame = new Set();
  for (const at of paragraphs.keys()) {
    if (!linesOf(at).every((line) => QUOTE_LINE.test(line))) continue;
    const marks = [...new Set(linesOf(at).map((line) => line.split(" ")[0]))].map((_, index) => `[${index + 1}]`);
    let before = at - 1;
    if (STATUS_LINE.test(paragraphs[before] ?? "")) frame.add(before--);
    if (paragraphs[before]?.trimEnd().endsWith(` ${marks.join("")}`)) frame.add(before--);
    const isQuestion = before < at - 1 && !linesOf(before).some((line) => QUOTE_LINE.test(line));
    if (isQuestion) frame.add(before);
    if (linesOf(at + 1).every((line) => NOTE_LINE.test(line))) frame.add(at + 1);
  }
  return {
    quotes: paragraphs.filter((_, at) => !frame.has(at)).join("\n\n"),
    frame: paragraphs.filter((_, at) => frame.has(at)),
  };
}

/**
 * Returns whether the browser allowed it.
 * @param {string} text
 */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Over plain HTTP, only localhost has `navigator.clipboard`.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.preventDefault();
      event.clipboardData?.setData("text/plain", text);
    };
    document.addEventListener("copy", fill);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return isCopied;
  }
}
