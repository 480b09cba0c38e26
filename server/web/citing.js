// An answer as plain text with its citations. Every reason for doubt goes with it.

/** @import { Answer } from "./types.js" */

import { titleOf } from "./titles.js";
import { pagesOf, statusOf, warningsOf } from "./words.js";
import { oneLine } from "./wrapping.js";

const QUOTE_LINE = /^\[\d+\] “.*” \(.*\)$/s;
const STATUS_LINE = /^(?:Unverified|Incomplete|Queued|Running|Cancelled|Failed)(?: · \w+ read)?:[^\n]*$/;

/** @param {Answer} answer */
export function cited(answer) {
  const { name, meaning } = statusOf(answer);
  const marks = answer.evidence.map((_, index) => `[${index + 1}]`);
  const quotes = answer.evidence.map((quote, index) => {
    const { location } = quote;
    const source = location ? [titleOf(location.document_id), pagesOf(location)] : ["NOT IN THE DOCUMENTS"];
    return `${marks[index]} “${oneLine(quote)}” (${flat(source.filter(Boolean).join(", "))})`;
  });
  const paragraphs = [
    answer.question,
    answer.answer && `${answer.answer} ${marks.join("")}`.trim(),
    answer.status !== "answered" && `${name}: ${meaning}`,
    quotes.join("\n"),
    warningsOf(answer)
      .map((warning) => `Warning: ${flat(warning)}`)
      .join("\n"),
  ];
  // Blank lines part the paragraphs and nothing else, so that `withoutFrame` can tell them apart.
  return paragraphs.flatMap((part) => (part ? part.trim().replace(/\n\s*\n/g, "\n") : [])).join("\n\n");
}

/** @param {string} text */
function flat(text) {
  return text.replace(/\s+/g, " ");
}

/**
 * Where pasted text holds what `cited` wrote, sets the question, the answer, the status and the warnings apart.
 * @param {string} pasted
 */
export function withoutFrame(pasted) {
  const paragraphs = pasted.trim().split(/\n\s*\n/);
  const linesOf = (/** @type {number} */ at) => paragraphs[at]?.split("\n").map((line) => line.trim()) ?? [""];
  const frame = new Set();
  for (const at of paragraphs.keys()) {
    if (!linesOf(at).every((line) => QUOTE_LINE.test(line))) continue;
    const marks = linesOf(at).map((_, index) => `[${index + 1}]`);
    let before = at - 1;
    if (STATUS_LINE.test(paragraphs[before] ?? "")) frame.add(before--);
    if (paragraphs[before]?.trimEnd().endsWith(` ${marks.join("")}`)) frame.add(before--);
    const isQuestion = before < at - 1 && !linesOf(before).some((line) => QUOTE_LINE.test(line));
    if (isQuestion) frame.add(before);
    if (linesOf(at + 1).every((line) => line.startsWith("Warning: "))) frame.add(at + 1);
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
