// What the tabs that check pasted text share. Verdicts stand only as long as the text and the documents do.

/** @import { Evidence } from "./types.js" */

import { chosenDocuments, chosenIds, onListChange } from "./documents.js";
import { find, make, onSubmit } from "./dom.js";
import { revealFirst } from "./quotes.js";
import { setFindings } from "./tabs.js";
import { explain } from "./words.js";

/**
 * @typedef {object} Check One that is under way.
 * @property {() => Promise<string[]>} documents Their ids, once uploads have ended.
 * @property {AbortSignal} signal Aborted once its verdicts would be out of date.
 * @property {(text: string) => void} tell Says how far it has come.
 */

/**
 * @typedef {object} Outcome
 * @property {"good" | "warn" | "bad"} tone
 * @property {string} summary
 * @property {HTMLElement[]} items
 * @property {Evidence[]} evidence All that the items link to.
 * @property {string[]} notes
 */

/**
 * @param {"check" | "claims"} tab
 * @param {{field: HTMLTextAreaElement, list: HTMLElement, notes: HTMLElement}} parts
 * @param {(pasted: string, check: Check) => Promise<Outcome>} run
 */
export function bindCheck(tab, { field, list, notes }, run) {
  const summary = find("p", `${tab}-summary`);
  const problem = find("p", `${tab}-problem`);
  let newest = new AbortController();
  /** @type {string[] | undefined} The documents that it is about. */
  let ids;

  function forget() {
    newest.abort();
    newest = new AbortController();
    ids = undefined;
    summary.className = "note";
    summary.textContent = problem.textContent = "";
    list.replaceChildren();
    notes.replaceChildren();
    setFindings(tab, { evidence: [] });
  }

  async function check() {
    forget();
    const { signal } = newest;
    const documents = async () => {
      const chosen = await chosenDocuments();
      signal.throwIfAborted();
      ids = chosen;
      return chosen;
    };
    const tell = (/** @type {string} */ text) => signal.aborted || summary.replaceChildren(text);
    try {
      const outcome = await run(field.value, { documents, signal, tell });
      if (!signal.aborted) show(outcome);
    } catch (error) {
      tell("");
      if (!signal.aborted) problem.textContent = explain(error, ids);
    }
  }

  /** @param {Outcome} outcome */
  function show(outcome) {
    summary.className = `note ${outcome.tone}`;
    summary.textContent = outcome.summary;
    list.replaceChildren(...outcome.items);
    notes.replaceChildren(...outcome.notes.map((note) => make("li", { dir: "auto" }, note)));
    if (setFindings(tab, { evidence: outcome.evidence })) revealFirst(outcome.evidence, list);
  }

  onSubmit(find("form", `${tab}-form`), check);
  field.addEventListener("input", forget);
  onListChange(() => {
    // A check that still waits for an upload goes on.
    if (ids ? ids.join() !== chosenIds().join() : problem.textContent) forget();
  });
}

/** @param {string[]} aside What was pasted with a quote or a claim, and is not checked. */
export function asideLines(aside) {
  const parts = aside.flatMap((part, at) => [at ? " … " : " ", make("bdi", {}, part)]);
  return parts.length > 0 ? [make("p", { className: "small aside" }, "Not checked:", ...parts)] : [];
}
