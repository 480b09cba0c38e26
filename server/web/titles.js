// Documents' titles by id, since a reply names documents only by id or by position.

/** @import { Answer, DocumentInfo } from "./types.js" */

export const UNTITLED = "Untitled";

/** @type {Map<string, string | null>} */
const titles = new Map();

/** @param {DocumentInfo} info */
export function rememberTitle({ id, title }) {
  titles.set(id, title);
}

/** @param {string} id */
export function titleOf(id) {
  return titles.get(id) ?? UNTITLED;
}

/**
 * Its warnings, with a title in place of each `documents[0]`.
 * @param {Answer} answer
 */
export function warningsOf({ warnings, document_ids: ids }) {
  return warnings.map((warning) =>
    warning.replace(/documents\[(\d+)\]/g, (whole, index) => (ids[index] ? `“${titleOf(ids[index])}”` : whole)),
  );
}
