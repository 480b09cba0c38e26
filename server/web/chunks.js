// Cuts a text into blocks that the browser can lay out one at a time, and paints highlights on them.

import { make } from "./dom.js";

/** @typedef {{start: number, end: number}} Stretch In UTF-16 units, as strings are indexed. */
/** @typedef {Stretch & {kind: "read" | "quote" | "current", label?: string}} Highlight */
/** @typedef {Stretch & {element: HTMLElement, painted: string}} Chunk */

const CHUNK = 4000;
/** Only for guessing the height of a chunk that has not been seen. */
const LINE = 80;

/** @param {string} text */
export function chunksOf(text) {
  /** @type {Chunk[]} */
  const chunks = [];
  for (let start = 0; start < text.length; ) {
    const end = start + firstCut(text.slice(start, start + 2 * CHUNK));
    const part = shown(text, start, end);
    const element = make("div", {}, part);
    const lines = part.split("\n").reduce((sum, line) => sum + Math.ceil((line.length + 1) / LINE), 0);
    element.style.containIntrinsicBlockSize = `auto ${lines}lh`;
    chunks.push({ start, end, element, painted: "[]" });
    start = end;
  }
  return chunks;
}

/**
 * A cut shows as a line break, so it falls on one where it can.
 * @param {string} text
 */
function firstCut(text) {
  if (text.length < 2 * CHUNK) return text.length;
  const tail = text.slice(CHUNK);
  const gap = /\n|\r(?=[^\n])/.exec(tail) ?? /\. |。/.exec(tail) ?? / /.exec(tail);
  if (gap) return CHUNK + gap.index + gap[0].length;
  return new Intl.Segmenter().segment(text).containing(CHUNK)?.index || CHUNK;
}

/**
 * Browsers break lines at neither a lone CR nor a form feed. One unit replaces one, so offsets hold.
 * @param {string} text
 * @param {number} start
 * @param {number} end
 */
function shown(text, start, end) {
  return text
    .slice(start, end)
    .replace(/[\r\f]/g, (unit, at) => (unit + text[start + at + 1] === "\r\n" ? unit : "\n"));
}

/**
 * Highlights may overlap each other and the chunk's ends. A chunk whose own have not changed is left alone.
 * @param {Chunk} chunk
 * @param {string} text
 * @param {Highlight[]} highlights
 */
export function paint(chunk, text, highlights) {
  const own = highlights.filter(({ start, end }) => start < chunk.end && end > chunk.start);
  const painted = JSON.stringify(own);
  if (painted === chunk.painted) return;
  chunk.painted = painted;

  const inner = own.flatMap(({ start, end }) => [start, end]).filter((at) => at > chunk.start && at < chunk.end);
  const edges = [...new Set([chunk.start, ...inner])].sort((a, b) => a - b);
  const pieces = edges.map((start, index) => {
    const piece = shown(text, start, edges[index + 1] ?? chunk.end);
    const over = own.filter((highlight) => highlight.start <= start && start < highlight.end);
    const quotes = over.filter(({ kind }) => kind !== "read");
    if (quotes.length === 0) return over.length > 0 ? make("span", { className: "read" }, piece) : piece;
    const mark = make("mark", { className: quotes.some(({ kind }) => kind === "current") ? "current" : "" }, piece);
    const labels = quotes.filter((quote) => quote.start === start).flatMap(({ label }) => label ?? []);
    if (labels.length > 0) mark.dataset.label = labels.join(", ");
    return mark;
  });
  chunk.element.replaceChildren(...pieces);
}
