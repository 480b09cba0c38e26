// An answer as plain text with its citations. Every reason for doubt goes with it.

/** @import { Answer } from "./types.js" */

import { titleOf, warningsOf } from "./titles.js";
import { pagesOf, statusOf } from "./words.js";

/** @param {Answer} answer */
export function cited(answer) {
  const { name, meaning } = statusOf(answer);
  const marks = answer.evidence.map((_, index) => `[${index + 1}]`);
  const quotes = answer.evidence.map(({ text, location }, index) => {
    const source = location ? [titleOf(location.document_id), pagesOf(location)] : ["NOT IN THE DOCUMENTS"];
    return `${marks[index]} “${text.replace(/\s*[\r\n]\s*/g, " ")}” (${source.filter(Boolean).join(", ")})`;
  });
  const paragraphs = [
    answer.question,
    answer.answer && `${answer.answer} ${marks.join("")}`.trim(),
    answer.status !== "answered" && `${name}: ${meaning}`,
    quotes.join("\n"),
    warningsOf(answer)
      .map((warning) => `Warning: ${warning}`)
      .join("\n"),
  ];
  return paragraphs.filter(Boolean).join("\n\n");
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
