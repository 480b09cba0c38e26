// Documents' titles by id, since a reply names documents only by id or by position. Documents of one title are told
// apart by when they were stored.

/** @import { DocumentInfo } from "./types.js" */

const UNTITLED = "Untitled";
/** Of an ISO 8601 time. */
const UP_TO = { minutes: 16, seconds: 19, milliseconds: 23 };

/** @type {Map<string, {title: string, stored: string}>} */
const known = new Map();
/** @type {WeakMap<Element, () => void>} */
const writers = new WeakMap();

/** @param {DocumentInfo[]} infos */
export function rememberTitles(infos) {
  for (const { id, title, created_at } of infos) {
    const time = new Date(created_at);
    const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
    known.set(id, { title: title ?? UNTITLED, stored: local.toISOString().replace("T", " ") });
  }
  rewrite();
}

/** @param {string} id */
export function forgetTitle(id) {
  known.delete(id);
  rewrite();
}

/** Without what tells them apart. */
export function knownTitles() {
  return [...new Set([...known.values()].map(({ title }) => title))];
}

/** @param {string | null} id */
export function plainTitleOf(id) {
  return known.get(id ?? "")?.title;
}

/** @param {string | null | undefined} id */
export function titleOf(id) {
  const own = known.get(id ?? "");
  if (!own) return "a deleted document";
  const namesakes = [...known].filter(([other, { title }]) => other !== id && title === own.title);
  if (namesakes.length === 0) return own.title;
  for (const length of Object.values(UP_TO)) {
    const time = own.stored.slice(0, length);
    if (!namesakes.some(([, { stored }]) => stored.startsWith(time))) return `${own.title} (${time})`;
  }
  // An answer's inline documents are stored at one moment.
  const rank = 1 + namesakes.filter(([other]) => other < `${id}`).length;
  return `${own.title} (${own.stored.slice(0, UP_TO.minutes)}, no. ${rank})`;
}

/**
 * For use in a sentence.
 * @param {string | null | undefined} id
 */
export function quotedTitle(id) {
  return known.has(id ?? "") ? `“${titleOf(id)}”` : titleOf(id);
}

/**
 * Writes the title now, and again whenever a namesake comes or goes.
 * @template {HTMLElement} Holder
 * @param {Holder} element
 * @param {string} id
 * @param {(title: string) => void} [write] By default, as the element's text.
 */
export function titled(element, id, write) {
  const update = () => {
    const title = titleOf(id);
    if (write) write(title);
    // A screen reader would repeat it.
    else if (element.textContent !== title) element.textContent = title;
  };
  element.dataset.titled = "";
  writers.set(element, update);
  update();
  return element;
}

function rewrite() {
  for (const element of document.querySelectorAll("[data-titled]")) writers.get(element)?.();
}
