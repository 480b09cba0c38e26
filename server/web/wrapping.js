// A quote on one line. A PDF's text keeps its printed lines, so a hyphen at a line's end may be the word's own
// ("third-party") or the printer's ("ex-amples"). The verifier accepts either reading.

/** @import { Evidence } from "./types.js" */

import { documentText } from "./api.js";

const BREAK = String.raw`[^\S\n\r\f\v\u2028\u2029]*[\n\r\f\v\u2028\u2029]\s*`;
const WORD = String.raw`[\p{L}\p{M}\p{N}]`;
const WRAP = new RegExp(`(?<!${WORD})(${WORD}+)([-\u2010\u2011\u00AD])${BREAK}(?=(${WORD}+))`, "gu");
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]`;
const UNSPACED_BREAK = new RegExp(`(?<=${UNSPACED})${BREAK}|(?<=[，。、；：！？])${BREAK}(?=${UNSPACED})`, "gu");
const ANY_BREAK = new RegExp(String.raw`(?<!\s)${BREAK}`, "gu");
/** Prefixes that are written with a hyphen, and begin few other words. */
const HYPHENATED = /^(?:non|self|well|half|cross)$/i;
/** What follows "pre-" in "pre- and post-war". */
const SUSPENDED = /^(?:and|or|to)\s+\p{L}+-/u;

/** @type {WeakMap<Evidence, string>} */
const spellings = new WeakMap();
/** @type {{id: string, text: Promise<string>} | undefined} Quotes come in runs from one document. */
let fetched;

/**
 * As well as it is known yet.
 * @param {Evidence} quote
 */
export function oneLine(quote) {
  return spellings.get(quote) ?? unwrapped(quote.text, "");
}

/**
 * Resolves once `oneLine` spells the quote's broken words as its document does elsewhere.
 * @param {Evidence} quote
 */
export async function learnSpelling(quote) {
  const id = quote.location?.document_id;
  if (!id || quote.text.search(WRAP) < 0) return;
  if (fetched?.id !== id) fetched = { id, text: documentText(id) };
  try {
    spellings.set(quote, unwrapped(quote.text, await fetched.text));
  } catch {
    // The guess stands, and the viewer says what is wrong.
    fetched = undefined;
  }
}

/**
 * @param {string} text
 * @param {string} source
 */
function unwrapped(text, source) {
  /** @type {(whole: string, head: string, hyphen: string, tail: string, at: number) => string} */
  const mend = (whole, head, hyphen, tail, at) => {
    if (hyphen === "\u00AD") return head;
    // Only between lower-case letters or between capitals does a printer add one.
    if (!/^(?:\p{Ll}\p{Ll}|\p{Lu}\p{Lu})$/u.test(`${head.at(-1)}${tail[0]}`)) return head + hyphen;
    if (holds(source, head + tail)) return head;
    const rest = text.slice(at + whole.length);
    if (SUSPENDED.test(rest)) return `${head}${hyphen} `;
    const isCompound =
      holds(source, head + hyphen + tail) ||
      HYPHENATED.test(head) ||
      [head, tail].every((half) => half.length > 2 && holds(source, half));
    return isCompound ? head + hyphen : head;
  };
  return text.replace(WRAP, mend).replace(UNSPACED_BREAK, "").replace(ANY_BREAK, " ");
}

/**
 * Whether the word stands by itself somewhere, and not as half of a broken one.
 * @param {string} source
 * @param {string} word Letters, digits and hyphens.
 */
function holds(source, word) {
  return new RegExp(`${word}(?!${WORD}|-${BREAK})(?<!(?:${WORD}|-${BREAK})${word})`, "iu").test(source);
}
