// The document beside the answer.

/** @import { Chunk, Highlight } from "./chunks.js" */
/** @import { Findings, Place } from "./types.js" */

import { documentText } from "./api.js";
import { chunksOf, paint } from "./chunks.js";
import { find } from "./dom.js";
import { leave, onTravel, step } from "./navigation.js";
import { showPagesOf } from "./scans.js";
import { titled } from "./titles.js";
import { dotted, explain, placeOf } from "./words.js";

const viewer = find("section", "viewer");
const sheet = find("section", "text");
const problem = find("p", "viewer-problem");
const unread = find("p", "unread");
const back = find("button", "back");

/** @type {{id: string, text: string, chunks: Chunk[], loaded?: Promise<void>} | undefined} */
let shown;
/** @type {Findings} */
let findings = { evidence: [] };
/** @type {{index: number, place: Place, button?: HTMLElement} | undefined} */
let current;
/** @type {HTMLElement | undefined} */
let cameFrom;

/** @param {string} id */
export function openDocument(id) {
  if (shown?.id === id && !problem.textContent) return shown.loaded;
  closeDocument();
  /** @type {NonNullable<typeof shown>} */
  const opening = { id, text: "", chunks: [] };
  shown = opening;
  viewer.classList.add("open");
  titled(find("h2", "viewer-title"), id);
  opening.loaded = documentText(id).then(
    (text) => {
      if (shown !== opening) return;
      Object.assign(opening, { text, chunks: chunksOf(text) });
      sheet.replaceChildren(...opening.chunks.map(({ element }) => element));
      repaint();
    },
    (error) => {
      if (shown === opening) problem.textContent = explain(error);
    },
  );
  return opening.loaded;
}

/** @param {string} id */
export function openUnlessOpen(id) {
  if (!shown) openDocument(id);
}

/** @param {string} [id] Closes it only if it is this one. */
export function closeDocument(id) {
  if (id && shown?.id !== id) return;
  shown = undefined;
  select(undefined);
  viewer.classList.remove("open");
  problem.textContent = "";
  sheet.replaceChildren();
  repaint();
}

/** @param {Findings} next */
export function highlight(next) {
  if (next.evidence !== findings.evidence) select(undefined);
  findings = next;
  repaint();
}

/**
 * Scrolls to one place of one of the highlighted quotes.
 * @param {number} index
 * @param {Place} place
 * @param {HTMLElement} [button] Marked as current meanwhile.
 */
export async function reveal(index, place, button) {
  const loaded = openDocument(place.document_id);
  const target = { index, place, button };
  select(target);
  await loaded;
  repaint();
  // Chunks take their true height as they come into sight, which moves the quote.
  for (let frame = 0; frame < 3 && current === target; frame++) {
    const mark = sheet.querySelector("mark.current");
    if (!mark) return;
    const depth = mark.getBoundingClientRect().top - sheet.getBoundingClientRect().top;
    const isInSight = depth >= 0 && depth < sheet.clientHeight * 0.6;
    if (!isInSight) sheet.scrollTop += depth - sheet.clientHeight / 3;
    await new Promise(requestAnimationFrame);
  }
}

/**
 * Takes the keyboard, and on a narrow screen the view, to the document. Back and Escape return.
 * @param {HTMLElement} from
 */
export function enterViewer(from) {
  cameFrom = from;
  back.hidden = false;
  // The button shows only on a narrow screen, where the document seems a page of its own.
  if (back.checkVisibility()) step({ layer: viewer.id });
  viewer.scrollIntoView({ block: "nearest" });
  sheet.focus({ preventScroll: true });
}

function leaveViewer() {
  back.hidden = true;
  leave(viewer.id);
  const isThere = cameFrom?.checkVisibility();
  (isThere ? cameFrom : find("button", "add-files"))?.focus();
}

/** @param {typeof current} next */
function select(next) {
  current?.button?.removeAttribute("aria-current");
  current = next;
  current?.button?.setAttribute("aria-current", "true");
  find("p", "place").textContent = current ? dotted(nameOf(current.index), placeOf(current.place)) : "";
  showPagesOf(current?.place);
}

/** @param {number} index */
function nameOf(index) {
  const label = findings.evidence[index]?.label;
  return label ? `Passage ${label}` : `Quote ${index + 1}`;
}

function repaint() {
  /** @type {Highlight[]} */
  const highlights = [];
  /** @type {(place: Place | null, kind: Highlight["kind"], label?: string) => void} */
  const add = (place, kind, label) => {
    if (!place || place.document_id !== shown?.id) return;
    highlights.push({ start: place.utf16_start, end: place.utf16_end, kind, label });
  };
  for (const passage of findings.passages ?? []) add(passage, "read");
  const wasRead = highlights.length > 0;
  findings.evidence.forEach(({ location, label, context = [] }, index) => {
    const name = label ?? `${index + 1}`;
    if (current?.index === index) {
      add(current.place, "current", dotted(name, placeOf(current.place)));
      for (const part of context) add(part.location, "quote");
    } else add(location, "quote", name);
  });
  if (shown) for (const chunk of shown.chunks) paint(chunk, shown.text, highlights);

  unread.hidden = !findings.passages;
  unread.textContent = wasRead ? "The model read only the shaded passages." : "The model read none of this document.";
  sheet.classList.toggle("partial", !unread.hidden);
}

onTravel(({ layer }) => {
  if (layer !== viewer.id && back.checkVisibility()) leaveViewer();
});
back.addEventListener("click", leaveViewer);
viewer.addEventListener("keydown", (event) => {
  if (event.key === "Escape") leaveViewer();
});
