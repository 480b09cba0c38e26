// The tab that checks pasted quotes.

/** @import { Evidence } from "./types.js" */

import { json, posting } from "./api.js";
import { chosenDocuments } from "./documents.js";
import { find, onSubmit } from "./dom.js";
import { quoteItem, revealFirst } from "./quotes.js";
import { setFindings } from "./tabs.js";
import { count, explain } from "./words.js";

/** Quotation marks around a whole line are the quoter's, not the document's. */
const ENCLOSED = /^["“「](.+)["”」]$/s;

const list = find("ol", "checked");
const summary = find("p", "check-summary");
const problem = find("p", "check-problem");

/** The newest check. An older one's verdicts must not stand under its quotes. */
let turn = 0;

export function forgetChecked() {
  turn++;
  summary.textContent = problem.textContent = "";
  list.replaceChildren();
  setFindings("check", { evidence: [] });
}

async function check() {
  forgetChecked();
  const own = turn;
  const lines = find("textarea", "quotes").value.split("\n");
  const quotes = lines.map((line) => line.trim().replace(ENCLOSED, "$1")).filter(Boolean);
  try {
    if (quotes.length === 0) throw new Error("paste a quote first");
    /** @type {{evidence: Evidence[]}} */
    const { evidence } = await json("v1/verify", posting({ documents: await chosenDocuments(), quotes }));
    if (own === turn) show(evidence);
  } catch (error) {
    if (own === turn) problem.textContent = explain(error);
  }
}

/** @param {Evidence[]} evidence */
function show(evidence) {
  const missing = evidence.filter(({ location }) => !location).length;
  const all = count(evidence.length, "quote");
  summary.className = `note ${missing ? "bad" : "good"}`;
  summary.textContent = missing ? `${missing} of ${all} not found.` : `${evidence.length} of ${all} found.`;
  list.replaceChildren(...evidence.map(quoteItem));
  if (setFindings("check", { evidence })) revealFirst(evidence, list);
}

onSubmit(find("form", "check-form"), check);
