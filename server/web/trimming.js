// What may stand around a pasted quote without being part of it: a list's marker, quotation marks and a citation.
// Nothing is ever taken from within a quote, and all but the marks that is taken off is handed back, to be shown.

/**
 * @typedef {object} Reading
 * @property {string} text
 * @property {string[]} aside What stood before and after it.
 * @property {boolean} [hasRemark] Whether some of that is words which do not read as a citation.
 */

const BULLET = String.raw`[•◦▪▫‣⁃●○■□·\uF0B7]\s*|[-*+–—]\s+|>+\s*(?![\s\d=])|>+\s+(?=\d+[.)]\s)`;
const LABEL = String.raw`(?:\d{1,3}|[a-z]|[ivx]{2,4})`;
const NUMBER = String.raw`(?:\(${LABEL}\)|${LABEL}[.)]|[A-Z]\)|(?:Quote )?\d{1,3}:)\s+|\[\d{1,3}\]\s*|\d{1,3}、|（\d{1,3}）|[①-⑳]\s*`;
const OPENING = `"'“”„‟‘‚«»‹›「『＂`;
const CLOSING = `"'”“’‘»«›‹」』＂`;
/** Before anything but a quotation mark, these may be an initial or an amount. */
const CLAUSE = String.raw`(?:[A-Z]\.|[\d.]{1,12})\s+(?=[${OPENING}])`;
const MARKER = new RegExp(`^(?:${BULLET}|${NUMBER}|${CLAUSE})`, "u");
const ENCLOSED = new RegExp(`^(?:[${OPENING}](.+)[${CLOSING}]|(\\*{1,3}|_{1,2}|\`)(.+)\\2)[.,;。]?$`, "su");

const PLACE = String.raw`(?:pp?\.?|pages?|pg\.?|§+|¶+|sec(?:tion|\.)?|clause|art(?:icle|\.)?|para(?:graph|\.)?|ch(?:apter|\.)?|lines?|no\.)`;
const LOCATOR = new RegExp(
  String.raw`(?<!\p{L})${PLACE}\s*\d[\d.–-]*(?:\([a-z\d]\))*|第\s*[\d–-]+\s*[页頁条章]`,
  "giu",
);
const FILE = /(?<![\p{L}\p{N}_.-])[\p{L}\p{N}_.-]+\.(?:pdf|docx?|txt|md|html?)\b|https?:\/\/[^\s)\]]+/giu;
const FOOTNOTES = /^(?:\[\^?\d{1,3}(?:\s*[,–-]\s*\d{1,3})*\]\s*)+$|^[⁰¹²³⁴-⁹]{1,3}$/;
const NAME = String.raw`(?!(?:January|February|March|April|May|June|July|August|September|October|November|December)\b)\p{Lu}[\p{L}'’-]+`;
/** Stands for a title, a file or a page. It is a noncharacter, so no text has it. */
const SOURCE = "\uFFFF";
const AUTHORS = `${NAME}(?: (?:and|&) ${NAME})?(?:,| et al\\.?,?) ?(?:\\d{4}[a-z]?|${SOURCE})`;
/** After a title, `titleOf` may have put a time. */
const STRICT = new RegExp(
  `^(?:Source: )?(?:${AUTHORS}|${SOURCE}(?: \\([\\d :.,${SOURCE}-]+\\))?)(?:[,;，·\\s]|${SOURCE})*$`,
  "u",
);
const LOWER_CASE_WORD = /(?<![\p{L}'’])(?!(?:of|the|and|et|al|in|at|see|from|v|van|von|de)(?!\p{L}))[\p{Ll}\p{Lo}]/u;
const TAIL_START = /[([（【]|(?<=\s)(?:--?|[–—―])|(?<=[\p{P}])(?:[–—―]|,)|(?<=\p{P}\s)Source:|(?<=\p{P})[⁰¹²³⁴-⁹]/gu;
const LONGEST_TAIL = 1200;

/** @param {string} line */
export function markerOf(line) {
  return MARKER.exec(line)?.[0] ?? "";
}

/** @param {string} text */
export function opensQuote(text) {
  return new RegExp(`^[*_]*[${OPENING}]`, "u").test(text);
}

/** @param {string} text */
export function mayCloseQuote(text) {
  return new RegExp(`[${CLOSING}](?![\\p{L}\\p{N}])`, "u").test(text);
}

/**
 * The ways to read a pasted quote, from all of it to the least. The first that is found counts.
 * @param {string} pasted
 * @param {string[]} titles Of the documents, which a citation may name.
 * @returns {Reading[]}
 */
export function readingsOf(pasted, titles) {
  /** @type {Reading[]} */
  const readings = [{ text: pasted, aside: [] }];
  let [text, markers] = [pasted, ""];
  // As in `> 1. “…”`, one marker may follow another.
  for (let marker = markerOf(text); marker && markers.length < 12; marker = markerOf(text)) {
    // Before a word in lower case, "(60)" is more likely an amount than a place in a list.
    if (/^\(\d\d+\)\s+\p{Ll}/u.test(text)) break;
    [text, markers] = [text.slice(marker.length), markers + marker];
    readings.push({ text, aside: [markers.trim()] });
  }
  const { body, tail, hasRemark } = splitTail(text, titles);
  const aside = [markers.trim(), tail].filter(Boolean);
  for (let inner = body, depth = 0; inner && depth < 4; inner = within(inner), depth++)
    readings.push({ text: inner, aside, hasRemark });
  return readings.filter((reading) => reading.text);
}

/**
 * Whether it stands in quotation marks, and whether a citation follows.
 * @param {string} pasted
 * @param {string[]} titles
 */
export function shapeOf(pasted, titles) {
  const { body, tail } = splitTail(pasted.slice(markerOf(pasted).length), titles);
  return { isEnclosed: within(body) !== "", isCited: tail !== "" };
}

/**
 * @param {string} tail
 * @param {string[]} titles
 * @param {boolean} isAfterMarks Where marks say where the quote ends, any name will do.
 */
export function isCitation(tail, titles, isAfterMarks) {
  const longestFirst = titles.toSorted((a, b) => b.length - a.length);
  const parts = tail.replace(/[.,;。]$/, "").replace(/^(?:\[\d{1,3}\]\s*)+(?=[(（–—])/, "");
  if (FOOTNOTES.test(parts)) return true;
  const [, bracketed, dashed] = /^(?:[([（【](.+)[)\]）】]|(?:--?|[–—―]+|,|(?=Source:))\s*(.+))$/su.exec(parts) ?? [];
  const words = (bracketed ?? dashed)?.replace(/\s+/g, " ");
  if (!words) return false;
  const title = longestFirst.map((own) => own.replace(/\s+/g, " ")).find((own) => words.startsWith(own));
  const rest = (title ? SOURCE + words.slice(title.length) : words).replace(FILE, SOURCE).replace(LOCATOR, SOURCE);
  return STRICT.test(rest) || (isAfterMarks && !LOWER_CASE_WORD.test(rest) && !/["“«「]/.test(rest));
}

/** @param {string} text */
function within(text) {
  const match = ENCLOSED.exec(text);
  return (match?.[1] ?? match?.[3] ?? "").trim();
}

/**
 * @param {string} text
 * @param {string[]} titles
 */
function splitTail(text, titles) {
  const cuts = [...text.matchAll(TAIL_START)]
    .filter(({ index }) => index > 0 && text.length - index < LONGEST_TAIL)
    .map(({ index }) => ({ body: text.slice(0, index).trimEnd(), tail: text.slice(index), hasRemark: false }));
  const whole = { body: text, tail: "", hasRemark: false };
  if (within(text)) return whole;
  const cited = cuts.find(({ body, tail }) => isCitation(tail, titles, within(body) !== ""));
  if (cited) return cited;
  const remarked = cuts.findLast(({ body, tail }) => within(body) && /^(?:[([（].*[)\]）]\.?|[-–—―].*)$/su.test(tail));
  return remarked ? { ...remarked, hasRemark: true } : whole;
}
