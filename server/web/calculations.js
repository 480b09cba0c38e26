// One calculation of a reply, with the way from each of its figures to the quote that holds it.

/** @import { Calculation, Evidence } from "./types.js" */

import { make } from "./dom.js";
import { placeLink } from "./quotes.js";

/**
 * @param {Calculation} calculation
 * @param {Evidence[]} evidence
 */
export function calculationItem({ expression, result, operands }, evidence) {
  const sources = operands.map(({ value, evidence: index }) => {
    const place = index !== null && evidence[index]?.location;
    if (!place) return make("span", { className: "small" }, `${value} is in no quote`);
    return placeLink(index, place, "quiet", `${value} in quote ${index + 1}`);
  });
  const sum = make("p", { className: "sum" }, `${expression} = `, make("strong", {}, result));
  return make("li", {}, sum, make("p", { className: "operands" }, ...sources));
}
