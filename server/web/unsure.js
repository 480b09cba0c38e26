// What stands in place of an answer that the quotes do not bear out.

/** @import { Answer } from "./types.js" */

import { find } from "./dom.js";
import { lettered, quoteItem } from "./quotes.js";

export const nearestList = find("ol", "nearest");
const attempt = find("details", "attempt");

/**
 * Returns the nearest passages, which are highlighted after the answer's quotes.
 * @param {Answer} [answer] Any other than an unsupported one, or none, clears this part.
 */
export function showUnsure(answer) {
  const own = answer?.status === "unsupported" ? answer : undefined;
  const nearest = lettered(own?.nearest ?? []);
  const first = own?.evidence.length ?? 0;
  nearestList.replaceChildren(...nearest.map((passage, at) => quoteItem(passage, first + at)));
  find("section", "nearest-stage").hidden = nearest.length === 0;
  find("p", "attempt-text").textContent = own?.attempt ?? "";
  find("p", "attempt-reasoning").textContent = own?.reasoning ?? "";
  attempt.hidden = !own?.attempt;
  attempt.open = false;
  return nearest;
}
