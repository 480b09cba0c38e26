// Finds out which reading of each pasted quote, if any, is in the documents. Only the server's verifier says "found".

/** @import { Evidence } from "./types.js" */

import { json, posting } from "./api.js";
import { splitQuotes } from "./splitting.js";
import { readingsOf } from "./trimming.js";

/**
 * @typedef {object} Verdict
 * @property {Evidence} quote
 * @property {string[]} aside What was pasted with it and is not checked.
 * @property {string} [doubt] Why it must not be taken as true, though it was found.
 */

const BATCH = 1000;
const APART =
  "Found alone, but not joined to the lines beside it. If it is a separate quote, put a blank line between.";
const REMARK = "The words after the quotation marks are not in the document at that place.";
/** A line that plainly goes on from the one above. */
const RUNS_ON = /\n(?=\p{Ll})|(?<=[-\u2010\u00AD,，、])\n/gu;
/** The verifier joins a word over a line's end only between letters, and not in "30-day". */
const DIGIT_HYPHEN = /(?<=\d-)(?=[\p{L}\d])|(?<=\p{L}-)(?=\d)/gu;
const MOST_DIGIT_HYPHENS = 5;

/**
 * @param {string} pasted
 * @param {string[]} ids Of the documents.
 * @param {string[]} titles
 * @returns {Promise<Verdict[]>}
 */
export async function judge(pasted, ids, titles) {
  const runs = splitQuotes(pasted, titles);
  const texts = runs.flatMap((lines) => [lines.join("\n"), ...lines, ...passagesOf(lines)]);
  const readings = [...new Set(texts)].flatMap((text) => readingsOf(text, titles));
  const results = await verify([...new Set(readings.flatMap(({ text }) => wrapsOf(text)))], ids);

  /** @type {(text: string) => Verdict} */
  const verdictOn = (text) => {
    const verdicts = readingsOf(text, titles).flatMap(({ text, aside, hasRemark }) => {
      const quotes = wrapsOf(text).flatMap((wrapped) => results.get(wrapped) ?? []);
      const quote = quotes.find(({ location }) => location) ?? quotes[0];
      return quote ? { quote, aside, doubt: hasRemark && quote.location ? REMARK : undefined } : [];
    });
    return /** @type {Verdict} */ (verdicts.find(isFound) ?? verdicts.at(-1));
  };
  return runs.flatMap((lines) => {
    const whole = verdictOn(lines.join("\n"));
    if (isFound(whole)) return whole;
    const alone = lines.map(verdictOn);
    const parts = alone.every(isFound) ? alone : passagesOf(lines).map(verdictOn);
    return parts.map((part) => (isFound(part) ? { ...part, doubt: APART } : part));
  });
}

/** @param {Verdict} verdict */
export function isFound({ quote }) {
  return quote.location !== null;
}

/**
 * The lines, joined where they plainly run on.
 * @param {string[]} lines
 */
function passagesOf([first = "", ...rest]) {
  const passages = [first];
  for (const line of rest) {
    const seam = `${passages.at(-1)?.at(-1)}\n${line[0]}`;
    passages.push(seam.search(RUNS_ON) < 0 ? line : `${passages.pop()}\n${line}`);
  }
  return passages;
}

/**
 * The text, and the same with line breaks after the hyphens beside its digits.
 * @param {string} text
 */
function wrapsOf(text) {
  const places = [...text.matchAll(DIGIT_HYPHEN)].slice(0, MOST_DIGIT_HYPHENS);
  const texts = [text];
  for (const { index } of places.reverse())
    texts.push(...texts.map((own) => `${own.slice(0, index)}\n${own.slice(index)}`));
  return texts;
}

/**
 * @param {string[]} texts
 * @param {string[]} ids
 */
async function verify(texts, ids) {
  const documents = ids.map((id) => ({ id }));
  /** @type {Evidence[]} */
  const evidence = [];
  for (let from = 0; from < texts.length; from += BATCH) {
    const reply = await json("v1/verify", posting({ documents, quotes: texts.slice(from, from + BATCH) }));
    evidence.push(...reply.evidence);
  }
  return new Map(texts.map((text, index) => [text, evidence[index]]));
}
