// One turn of a model that searches, as a line of a list.

/** @import { Place, Step } from "./types.js" */

import { make } from "./dom.js";
import { titleOf } from "./titles.js";
import { count, dotted, placeOf } from "./words.js";

/** @param {Step} step */
export function turnItem(step) {
  if (step.action === "quote") return make("li", {}, `Gave quote ${step.evidence_index + 1}`);
  if (step.action === "open") return make("li", {}, "Opened a passage of ", make("bdi", {}, nameOf(step.passage)));
  const sources = [...new Set(step.hits.map(({ passage }) => nameOf(passage)))];
  const found = make("span", { className: "small" }, count(step.hits.length, "passage"));
  for (const [index, source] of sources.entries()) found.append(index ? ", " : " in ", make("bdi", {}, source));
  return make("li", {}, "Searched for ", make("q", { dir: "auto" }, step.query), " ", found);
}

/** @param {Place} place */
function nameOf(place) {
  return dotted(titleOf(place.document_id), placeOf(place));
}
