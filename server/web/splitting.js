// Cuts pasted text into quotes. A line break may part two quotes or fall within one, and two true halves can make a
// false whole. So where it is in doubt the lines stay together, and `judging.js` decides.

import { isCitation, markerOf, mayCloseQuote, opensQuote, shapeOf } from "./trimming.js";

const SENTENCE_END = /[.!?。！？؟।]["'”’»」』)）]*$/u;
const ABBREVIATION =
  /(?<![\p{L}\p{N}])(?:Mrs?|Ms|Dr|Prof|St|Nos?|Art|Sec|Fig|Inc|Ltd|Co|Corp|vs?|al|approx|pp|\p{L})\.$/u;
const QUOTED = /^>+\s*/;
/** The most lines that are searched for a closing mark. */
const REACH = 100;

/**
 * Returns the lines of each quote. Lines that quotation marks bind count as one.
 * @param {string} pasted
 * @param {string[]} titles
 */
export function splitQuotes(pasted, titles) {
  const lines = pasted.split(/\r\n|[\n\r\u2028\u2029]/).map((line) => line.trim().replace(/^>+$/, ""));
  /** @type {string[][]} */
  const quotes = [];
  for (let at = 0; at < lines.length; at++) {
    if (!lines[at]) continue;
    const run = lines[at - 1] ? quotes.at(-1) : undefined;
    const bound = boundLines(lines.slice(at, at + REACH), titles);
    const line = bound.join("\n");
    at += bound.length - 1;
    const bare = run?.[0]?.startsWith(">") ? line.replace(QUOTED, "") : line;
    if (run && isAttribution(run, bare, titles)) run.push(`${run.pop()}\n${bare}`);
    else if (run && goesOn(run, bare, titles)) run.push(bare);
    else quotes.push([line]);
  }
  return quotes;
}

/**
 * The first line, and those after it up to the mark that closes one that it opens.
 * @param {string[]} lines
 * @param {string[]} titles
 */
function boundLines([first = "", ...rest], titles) {
  const opens = (/** @type {string} */ line) => opensQuote(line.slice(markerOf(line).length));
  const doubleMarks = first.match(/["“”„«»「」]/g)?.length ?? 0;
  const isClosed = (doubleMarks > 0 && doubleMarks % 2 === 0) || shapeOf(first, titles).isEnclosed;
  if (!opens(first) || isClosed) return [first];
  const bound = [first];
  for (const line of rest) {
    if (opens(line) && mayCloseQuote(line) && shapeOf(line, titles).isEnclosed) break;
    bound.push(first.startsWith(">") ? line.replace(QUOTED, "") : line);
    if (mayCloseQuote(line) && shapeOf(ends(bound), titles).isEnclosed) return bound;
  }
  return [first];
}

/**
 * Whether the line is the citation of the quote above it.
 * @param {string[]} run
 * @param {string} line
 * @param {string[]} titles
 */
function isAttribution(run, line, titles) {
  const { isEnclosed, isCited } = shapeOf(ends(run), titles);
  const isItem = line.startsWith("- ") || (markerOf(line) !== "" && markerOf(line) === markerOf(run[0] ?? ""));
  return !isCited && isCitation(line, titles, isEnclosed && !isItem);
}

/**
 * Whether the line may be more of the quote above it.
 * @param {string[]} run
 * @param {string} line
 * @param {string[]} titles
 */
function goesOn(run, line, titles) {
  const above = ends(run);
  const last = run.at(-1) ?? "";
  const marker = markerOf(line);
  if (SENTENCE_END.test(last) && !ABBREVIATION.test(last)) return false;
  if (marker && (last.endsWith(":") || styleOf(marker) === styleOf(markerOf(above.replace(QUOTED, ""))))) return false;
  if (!marker && /^\p{Ll}/u.test(line)) return true;
  const { isEnclosed, isCited } = shapeOf(above, titles);
  return !isEnclosed && !isCited && !(last.endsWith(":") && opensQuote(line));
}

/**
 * All that a quote's shape depends on, which keeps a long paste quick.
 * @param {string[]} lines
 */
function ends(lines) {
  return [lines[0], ...lines.slice(1).slice(-2)].join("\n");
}

/**
 * What the markers of one list have in common.
 * @param {string} marker
 */
function styleOf(marker) {
  return marker
    .trim()
    .replace(/\p{N}+/u, "1")
    .replace(/\p{L}+/u, "a");
}
