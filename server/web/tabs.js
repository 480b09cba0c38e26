// The tabs. The document's highlights are those of the tab that is shown.

/** @import { Findings } from "./types.js" */

import { find } from "./dom.js";
import { currentView, onTravel, step } from "./navigation.js";
import { highlight } from "./viewer.js";

const NAMES = /** @type {const} */ (["ask", "check", "claims", "review", "history"]);
/** @typedef {typeof NAMES[number]} Tab */

/** @type {Partial<Record<Tab, Findings>>} */
const findings = {};
/** @type {Tab} */
let shown = "ask";

/** @type {Partial<Record<Tab, () => void>>} */
const listeners = {};

/**
 * @param {Tab} tab
 * @param {() => void} listener Also called at once if the tab is shown.
 */
export function onTabShown(tab, listener) {
  listeners[tab] = listener;
  if (tab === shown) listener();
}

/**
 * Back returns from it.
 * @param {Tab} tab
 */
export function goToTab(tab) {
  step({ tab });
  showTab(tab);
}

function showCurrent() {
  const tab = NAMES.find((name) => name === currentView().tab) ?? "ask";
  if (tab !== shown) showTab(tab);
}

/** @param {Tab} tab */
function showTab(tab) {
  shown = tab;
  for (const name of NAMES) {
    const button = find("button", `${name}-tab`);
    button.ariaSelected = `${name === tab}`;
    button.tabIndex = name === tab ? 0 : -1;
    find("div", `${name}-panel`).hidden = name !== tab;
  }
  highlight(findings[tab] ?? { evidence: [] });
  listeners[tab]?.();
}

/**
 * Returns whether that tab is shown.
 * @param {Tab} tab
 * @param {Findings} next
 */
export function setFindings(tab, next) {
  findings[tab] = next;
  if (tab === shown) highlight(next);
  return tab === shown;
}

NAMES.forEach((name, index) => {
  const button = find("button", `${name}-tab`);
  button.addEventListener("click", () => goToTab(name));
  button.addEventListener("keydown", (event) => {
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const next = find("button", `${NAMES.at(to % NAMES.length)}-tab`);
    next.focus();
    next.click();
  });
});
onTravel(showCurrent);
showCurrent();
