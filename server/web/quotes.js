// One quote in a list, with the verifier's verdict and the way to its places.

/** @import { Evidence, Place } from "./types.js" */

import { make } from "./dom.js";
import { titled, titleOf } from "./titles.js";
import { enterViewer, reveal } from "./viewer.js";
import { count, dotted, ocrOf, placeOf } from "./words.js";
import { learnSpelling, oneLine } from "./wrapping.js";

const VERDICTS = {
  exact: "✓ Verbatim",
  normalized: "✓ Verbatim but for spacing or typography",
  not_found: "✕ Not in the documents",
};

/**
 * @param {Evidence} quote
 * @param {number} index
 */
export function quoteItem(quote, index) {
  const { match, location, also_at: others, occurrences, label, context = [] } = quote;
  const words = make("span", { className: "words", dir: "auto" }, oneLine(quote));
  learnSpelling(quote).then(() => words.replaceChildren(oneLine(quote)));
  // A tick on a passage that was merely found would seem to vouch for an answer or a claim.
  const source = make("span", { className: "small" }, label ? "" : make("strong", {}, VERDICTS[match]));
  const parts = [
    make("span", { className: "number" }, label ?? `${index + 1}`),
    ...context.map(({ text }) => make("span", { className: "context", dir: "auto" }, text)),
    words,
    source,
  ];
  if (!location) return make("li", { className: "bad" }, make("div", { className: "quote" }, ...parts));

  source.append(label ? "" : " · ", titled(make("bdi"), location.document_id));
  for (const part of [placeOf(location), ocrOf(location)].filter(Boolean)) source.append(" · ", part);
  const item = make("li", { className: label ? "" : "good" }, placeLink(index, location, "quote", ...parts));
  if (others.length === 0) return item;

  const links = others.map((place, at) => {
    const title = place.document_id !== location.document_id && titleOf(place.document_id);
    return placeLink(index, place, "quiet", dotted(title, placeOf(place)) || `place ${at + 2}`);
  });
  const listed = occurrences - 1 > others.length ? `; ${others.length} are listed` : "";
  const summary = make("summary", {}, `Also in ${count(occurrences - 1, "other place")}${listed}`);
  item.append(make("details", { className: "elsewhere" }, summary, ...links));
  return item;
}

/**
 * @param {number} index Of the quote, among those that are highlighted.
 * @param {Place} place
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function placeLink(index, place, className, ...children) {
  const button = make("button", { type: "button", className }, ...children);
  button.addEventListener("click", () => {
    reveal(index, place, button);
    enterViewer(button);
  });
  return button;
}

/**
 * Labels passages A, B, C, which tells them from numbered quotes.
 * @param {Evidence[]} passages
 * @returns {Evidence[]}
 */
export function lettered(passages, prefix = "") {
  return passages.map((passage, at) => ({ ...passage, label: prefix + (at + 10).toString(36).toUpperCase() }));
}

/**
 * Shows the first quote that has a place, and leaves the keyboard where it is.
 * @param {Evidence[]} evidence
 * @param {HTMLElement} list Their items.
 * @param {number} [from] The index of the list's first item.
 */
export function revealFirst(evidence, list, from = 0) {
  const index = evidence.findIndex(({ location }, at) => at >= from && location);
  const place = evidence[index]?.location;
  if (place) reveal(index, place, list.querySelector("button") ?? undefined);
}
