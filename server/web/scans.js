// The page of a PDF or an image that a quote is on, so that a reviewer can check our reading of it.

/** @import { PageBox, Place } from "./types.js" */

import { pageImage } from "./api.js";
import { find, make } from "./dom.js";
import { explain } from "./words.js";

const MOST_PAGES = 3;

const pane = find("section", "pages");
const toggle = find("button", "toggle-pages");

/** By document. The server keeps none, and this page only until it is closed. @type {Map<string, string>} */
const passwords = new Map();
/** Those of the last place, by document and number. @type {Map<string, Promise<ImageBitmap>>} */
let images = new Map();
/** @type {Place | undefined} */
let shown;
let isWanted = true;

/**
 * @param {string} id
 * @param {string} password
 */
export function rememberPassword(id, password) {
  passwords.set(id, password);
}

/** @param {Place} [place] */
export async function showPagesOf(place) {
  shown = place;
  const boxes = place?.boxes ?? [];
  toggle.hidden = boxes.length === 0;
  toggle.textContent = isWanted ? "Hide the page" : "Show the page";
  pane.hidden = toggle.hidden || !isWanted;
  pane.replaceChildren();
  if (!place || pane.hidden) return;

  const { document_id: id } = place;
  const numbers = [...new Set(boxes.map(({ page }) => page))].slice(0, MOST_PAGES);
  const image = (/** @type {number} */ page) => images.get(`${id}/${page}`) ?? pageImage(id, page, passwords.get(id));
  images = new Map(numbers.map((page) => [`${id}/${page}`, image(page)]));
  pane.append(make("p", { className: "small" }, "Drawing the page…"));
  try {
    const drawn = await Promise.all(images.values());
    if (shown !== place) return;
    const boxesOn = (/** @type {number} */ at) => boxes.filter(({ page }) => page === numbers[at]);
    pane.replaceChildren(...drawn.map((bitmap, at) => sheet(bitmap, boxesOn(at))));
    const depth = (pane.querySelector("mark")?.getBoundingClientRect().top ?? 0) - pane.getBoundingClientRect().top;
    pane.scrollTop += depth - pane.clientHeight / 3;
  } catch (error) {
    images.clear();
    if (shown === place) pane.replaceChildren(make("p", { className: "note" }, `No page to show. ${explain(error)}`));
  }
}

/**
 * A canvas, since an image could not be sent the key.
 * @param {ImageBitmap} bitmap
 * @param {PageBox[]} boxes
 */
function sheet(bitmap, boxes) {
  const { width, height } = bitmap;
  const canvas = make("canvas", { width, height, role: "img", ariaLabel: `Page ${boxes[0]?.page}` });
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  const marks = boxes.map(({ left, top, right, bottom }) => {
    const mark = make("mark");
    mark.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
    return mark;
  });
  return make("div", {}, canvas, ...marks);
}

toggle.addEventListener("click", () => {
  isWanted = !isWanted;
  showPagesOf(shown);
});
