// A list of what the server stores, fetched a page at a time, whose rows can be deleted.

import { isGone, json, send } from "./api.js";
import { action, make } from "./dom.js";
import { explain } from "./words.js";

const PAGE_SIZE = 25;

/**
 * @template {{id: string}} Item
 * @typedef {object} Listing
 * @property {string} path
 * @property {string} whenEmpty
 * @property {(items: Item[]) => void} [onLoaded] Before their rows are made.
 * @property {(item: Item) => string} name
 * @property {(item: Item) => HTMLElement} entry
 * @property {(item: Item) => Promise<string>} consequence Of deleting, for the confirmation.
 * @property {(item: Item) => void | Promise<void>} onDeleted
 */

/**
 * @template {{id: string}} Item
 * @param {HTMLElement} holder
 * @param {Listing<Item>} listing
 */
export function showPaged(holder, listing) {
  const list = make("ul", { className: "rows" });
  const problem = make("p", { className: "note bad", role: "alert" });
  const empty = make("p", { className: "drop-hint", hidden: true }, listing.whenEmpty);
  const more = make("button", { type: "button", hidden: true, onclick: () => attempt(load) }, "Show more");
  const whole = make("div", { className: "paged", tabIndex: -1 }, problem, list, empty, more);
  const query = new URLSearchParams({ limit: `${PAGE_SIZE}` });
  holder.replaceChildren(whole);
  attempt(load);

  /** @param {() => Promise<void>} work */
  function attempt(work) {
    problem.textContent = "";
    work().catch((error) => {
      problem.textContent = explain(error);
      problem.scrollIntoView({ block: "nearest" });
    });
  }

  async function load() {
    more.disabled = true;
    /** @type {{data: Item[], next_cursor: string | null}} */
    const page = await json(`${listing.path}?${query}`).finally(() => {
      more.disabled = false;
    });
    listing.onLoaded?.(page.data);
    const added = page.data.map(row);
    list.append(...added);
    if (query.has("cursor")) added[0]?.querySelector("button")?.focus();
    query.set("cursor", page.next_cursor ?? "");
    more.hidden = !page.next_cursor;
    empty.hidden = !more.hidden;
  }

  /** @param {Item} item */
  function row(item) {
    let isDeleting = false;
    const remove = async () => {
      // The confirmation waits for the server, and a second click meanwhile would bring a second one.
      if (isDeleting) return;
      isDeleting = true;
      try {
        const consequence = await listing.consequence(item);
        if (!confirm(`Delete “${listing.name(item)}”? ${consequence}`)) return;
        await send(`${listing.path}/${item.id}`, { method: "DELETE" });
      } catch (error) {
        // It was deleted elsewhere, which is all that was wanted.
        if (!isGone(error)) throw error;
      } finally {
        isDeleting = false;
      }
      element.remove();
      whole.focus({ preventScroll: true });
      await listing.onDeleted(item);
    };
    const deletion = action("Delete", listing.name(item), () => attempt(remove));
    const element = make("li", {}, listing.entry(item), deletion);
    return element;
  }
}
