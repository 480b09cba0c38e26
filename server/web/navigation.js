// The browser's history. Back undoes a step within the page, and never changes the open answer, which the address names.

/**
 * @typedef {object} View
 * @property {string} tab
 * @property {string} [layer] The id of what covers the tab: a dialog, or on a narrow screen the document.
 * @property {boolean} [isSpare] Its layer was closed, so the next step can take its place.
 */

/** @type {View} */
let view = { tab: history.state?.tab ?? "ask" };
let hash = location.hash;
/** @type {((view: View) => void)[]} */
const travellers = [];

const address = () => location.pathname + hash;
const record = () => history.replaceState(view, "", address());

export function currentView() {
  return view;
}

/** @param {Partial<View>} change */
export function step({ tab = view.tab, layer }) {
  if (tab === view.tab && layer === view.layer) return;
  const { isSpare } = view;
  view = { tab, layer };
  if (isSpare) record();
  else history.pushState(view, "", address());
}

/**
 * For a layer that the page has closed. `history.back()` would land later, and undo whatever is done meanwhile.
 * @param {string} layer
 */
export function leave(layer) {
  if (view.layer !== layer) return;
  view = { tab: view.tab, isSpare: true };
  record();
}

/** @param {(view: View) => void} listener Called after Back and Forward. */
export function onTravel(listener) {
  travellers.push(listener);
}

/** @param {HTMLDialogElement} dialog */
export function openDialog(dialog) {
  step({ layer: dialog.id });
  dialog.addEventListener("close", () => dialog.open || leave(dialog.id), { once: true });
  dialog.showModal();
}

/** @param {string} [id] */
export function addressAnswer(id) {
  hash = id ? `#${id}` : "";
  record();
}

export function addressedAnswer() {
  return /^#(ans_\w+)$/.exec(location.hash)?.[1];
}

/** @param {() => void} listener Called when the user gives another address. */
export function onAddress(listener) {
  // The page's own entries have a state.
  window.addEventListener("popstate", ({ state }) => state || listener());
}

window.addEventListener("popstate", ({ state }) => {
  if (!state) hash = location.hash;
  view = state ?? { tab: "ask" };
  record();
  for (const dialog of document.querySelectorAll("dialog")) if (dialog.id !== view.layer) dialog.close();
  for (const listener of travellers) listener(view);
});
record();
