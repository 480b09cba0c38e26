// The API key. It is asked for when the server wants one, and kept until the tab is closed.

import { find } from "./dom.js";
import { openDialog } from "./navigation.js";
import { explain } from "./words.js";

const NAME = "ear-api-key";
const dialog = find("dialog", "key-dialog");
const field = find("input", "key-text");
const button = find("button", "key");

/** @type {Promise<boolean> | undefined} */
let asking;

/** In `x-api-key`, as a proxy may use `Authorization` for a login of its own. */
export function keyHeader() {
  const key = sessionStorage.getItem(NAME);
  return key ? { "x-api-key": key } : undefined;
}

/**
 * Resolves to whether a key was given. Requests that are refused together share one dialog.
 * @param {unknown} [refusal]
 */
export function askForKey(refusal) {
  asking ??= new Promise((resolve) => {
    const before = sessionStorage.getItem(NAME);
    find("p", "key-problem").textContent = before && refusal ? explain(refusal) : "";
    find("button", "key-forget").hidden = !before;
    button.hidden = false;
    field.value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = undefined;
      if (dialog.returnValue === "") return resolve(false);
      if (dialog.returnValue === "use") sessionStorage.setItem(NAME, field.value.trim());
      // Whoever comes next must not find the drafts either.
      else sessionStorage.clear();
      field.value = "";
      // What is on the page may be another owner's. What was typed outlasts this.
      if (before) location.reload();
      else resolve(true);
    };
    openDialog(dialog);
  });
  return asking;
}

button.hidden = !keyHeader();
button.addEventListener("click", () => askForKey());
find("button", "key-cancel").addEventListener("click", () => dialog.close(""));
find("button", "key-forget").addEventListener("click", () => dialog.close("forget"));
