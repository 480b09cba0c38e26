// The tab that checks whether the documents support pasted claims.

/** @import { Check, Outcome } from "./checks.js" */
/** @import { CheckedClaim, Evidence } from "./types.js" */

import { json, posting } from "./api.js";
import { asideLines, bindCheck } from "./checks.js";
import { find, make } from "./dom.js";
import { lettered, quoteItem } from "./quotes.js";
import { knownTitles } from "./titles.js";
import { readingsOf } from "./trimming.js";
import { count, percent, warningsOf } from "./words.js";

/** A claim takes about a second, so a long list goes in parts, which show progress. */
const BATCH = 10;
/** The server's limit, in code points. It would number the claim within its batch. */
const LONGEST = 1000;

/**
 * One a line. The checker would take the number of a list's item or of a page for a figure of the claim.
 * @param {string} pasted
 */
function splitClaims(pasted) {
  const lines = pasted.split(/[\n\r\u2028\u2029]/).filter((line) => /[\p{L}\p{N}]/u.test(line));
  return lines.flatMap((line) => readingsOf(line.trim(), knownTitles()).findLast(({ hasRemark }) => !hasRemark) ?? []);
}

/**
 * @param {string} pasted
 * @param {Check} check
 * @returns {Promise<Outcome>}
 */
async function checkClaims(pasted, { documents, signal, tell }) {
  const claims = splitClaims(pasted);
  if (claims.length === 0) throw new Error("paste a claim first");
  const long = claims.findIndex(({ text }) => [...text].length > LONGEST);
  if (long >= 0) throw new Error(`claim ${long + 1} has over ${count(LONGEST, "character")}; give each its own line`);
  const ids = await documents();
  const all = count(claims.length, "claim");
  /** @type {CheckedClaim[]} */
  const checked = [];
  /** @type {string[]} */
  const warnings = [];
  for (let from = 0; from < claims.length; from += BATCH) {
    tell(from ? `Checked ${from} of ${all}…` : `Checking ${all}…`);
    const texts = claims.slice(from, from + BATCH).map(({ text }) => text);
    const reply = await json("v1/check", {
      ...posting({ documents: ids.map((id) => ({ id })), claims: texts }),
      signal,
    });
    checked.push(...reply.claims);
    warnings.push(...reply.warnings);
  }

  /** @type {Evidence[]} */
  const evidence = [];
  const items = checked.map((claim, index) => {
    const passages = lettered(claim.evidence, `${index + 1}`);
    const cards = passages.map((passage) => quoteItem(passage, evidence.push(passage) - 1));
    return claimItem(claim, index, claims[index]?.aside ?? [], cards);
  });
  const failed = checked.filter(({ verdict }) => verdict !== "supported").length;
  return {
    tone: failed ? "bad" : "good",
    summary: failed ? `${failed} of ${all} not supported.` : `${checked.length} of ${all} supported.`,
    items,
    evidence,
    notes: warningsOf({ warnings: [...new Set(warnings)], document_ids: ids }),
  };
}

/**
 * @param {CheckedClaim} claim
 * @param {number} index
 * @param {string[]} aside
 * @param {HTMLElement[]} cards Of its passages.
 */
function claimItem({ text, verdict, support }, index, aside, cards) {
  const isSupported = verdict === "supported";
  const name = make("strong", {}, isSupported ? "✓ Supported" : "✕ Not supported");
  const head = make(
    "div",
    { className: "quote" },
    make("span", { className: "number" }, `${index + 1}`),
    make("span", { className: "claim", dir: "auto" }, text),
    make("span", { className: "small" }, name, ` · support ${percent(support)}`),
  );
  const item = make("li", { className: isSupported ? "good" : "bad" }, head, ...asideLines(aside));
  if (cards.length === 0) return item;
  const caption = make("p", { className: "small" }, isSupported ? "Supported by" : "Nearest in the documents");
  item.append(make("div", { className: "grounds" }, caption, make("ol", { className: "quotes" }, ...cards)));
  return item;
}

const parts = {
  field: find("textarea", "claims"),
  list: find("ol", "claims-checked"),
  notes: find("ul", "claims-warnings"),
};
bindCheck("claims", parts, checkClaims);
