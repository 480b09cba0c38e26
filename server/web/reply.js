// Shows a reply: as it arrives, once it is whole, or as far as it came.

/** @import { Answer, Evidence, Stage, Step, StreamEvent } from "./types.js" */
/** @import { Status } from "./words.js" */

import { cited, copy } from "./citing.js";
import { find, make } from "./dom.js";
import { addressAnswer } from "./navigation.js";
import { quoteItem, revealFirst } from "./quotes.js";
import { setFindings } from "./tabs.js";
import { turnItem } from "./turns.js";
import { count, dotted, isPartial, statusOf, warningsOf } from "./words.js";

const PROSE = /** @type {const} */ (["thinking", "analysis", "reasoning", "answer"]);
const DOING = {
  reading: "Reading…",
  thinking: "Thinking…",
  analysis: "Analysing the question…",
  evidence: "Quoting…",
  reasoning: "Reasoning…",
  answer: "Answering…",
};
const COPY_NOTICE_MS = 2000;

const reply = find("article", "reply");
const steps = find("ol", "steps");
const progress = find("div", "progress");
const bar = find("progress", "progress-bar");
const quotes = find("ol", "evidence");
const turns = find("ol", "turns");
const copyButton = find("button", "copy");
const copyLabel = copyButton.textContent;

/** @type {Evidence[]} */
let evidence = [];
/** @type {Answer | undefined} */
let whole;

/** Nothing while a reply is arriving, or if it did not end. */
export function shownAnswer() {
  return whole;
}

/** @param {() => void} listener Called when `shownAnswer` changes. */
export function onReplyChange(listener) {
  reply.addEventListener("replychange", listener);
}

/** @param {string} documentId */
export function quotesFrom(documentId) {
  return evidence.some(({ location }) => location?.document_id === documentId);
}

/** @param {string} question */
export function beginReply(question) {
  clearReply();
  reply.hidden = steps.hidden = false;
  find("h2", "asked").textContent = question;
  enter("reading");
  setStatus({ tone: "", name: "Waiting for the model…", meaning: "" });
  bar.removeAttribute("value");
  find("span", "progress-text").textContent = "Not begun";
}

/** @param {StreamEvent} event */
export function advanceReply({ name, data }) {
  if (name === "progress") {
    enter("reading");
    bar.value = data.tokens_read / data.tokens_total;
    const text = `${data.tokens_read.toLocaleString("en")} of ${count(data.tokens_total, "token")}`;
    find("span", "progress-text").textContent = text;
  } else if (name === "stage") enter(data.stage);
  else if (name === "delta") write(data.stage, data.text);
  else if (name === "evidence") addQuotes([data]);
  else if (name === "step") addTurns([data]);
}

/**
 * Completes the reply that has begun. Quotes that were streamed stay, since the user may be at one.
 * @param {Answer} answer
 */
export function finishReply(answer) {
  whole = answer;
  addTurns(answer.steps?.slice(turns.childElementCount) ?? []);
  addQuotes(answer.evidence.slice(evidence.length));
  for (const stage of PROSE) {
    find("p", `${stage}-text`).textContent = "";
    write(stage, answer[stage] ?? "");
  }
  end(statusOf(answer));
  copyButton.hidden = false;
  const warnings = warningsOf(answer).map((warning) => make("li", {}, warning));
  find("ul", "warnings").replaceChildren(...warnings);
  const { tokens_read: read, tokens_total: total, passages = [] } = answer.reading;
  find("p", "facts").textContent = dotted(
    `Read ${read.toLocaleString("en")} of ${count(total, "token")}`,
    `${(answer.timings.total_ms / 1000).toFixed(1)} s`,
    answer.model,
  );
  setFindings("ask", { evidence, passages: isPartial(answer) ? passages : undefined });
  addressAnswer(answer.id);
  reply.dispatchEvent(new Event("replychange"));
}

/** @param {string} [cause] None if the user stopped it. */
export function abandonReply(cause) {
  const meaning = "What is shown is unfinished, and was not stored.";
  end(cause ? { tone: "bad", name: "Failed", meaning: cause } : { tone: "warn", name: "Stopped", meaning });
}

export function clearReply() {
  whole = undefined;
  evidence = [];
  reply.hidden = copyButton.hidden = true;
  for (const stage of reply.querySelectorAll(".stage")) stage.setAttribute("hidden", "");
  for (const part of reply.querySelectorAll(".stage > :is(p, ol), #answer-text, #warnings, #facts"))
    part.replaceChildren();
  setFindings("ask", { evidence });
  addressAnswer();
  reply.dispatchEvent(new Event("replychange"));
}

/** @param {Stage | "reading"} stage */
function enter(stage) {
  progress.hidden = stage !== "reading";
  setStatus({ tone: "", name: DOING[stage], meaning: "" });
  const step = stage === "thinking" ? "analysis" : stage;
  for (const item of steps.querySelectorAll("li")) item.ariaCurrent = item.dataset.stage === step ? "step" : null;
}

/**
 * @param {Stage} stage
 * @param {string} text
 */
function write(stage, text) {
  const paragraph = find("p", `${stage}-text`);
  if (!text) return;
  paragraph.append(text);
  paragraph.closest(".stage")?.removeAttribute("hidden");
}

/** @param {Step[]} added */
function addTurns(added) {
  turns.append(...added.map(turnItem));
  find("section", "turns-stage").hidden = turns.childElementCount === 0;
}

/** @param {Evidence[]} added */
function addQuotes(added) {
  const hadPlace = evidence.some(({ location }) => location);
  for (const quote of added) quotes.append(quoteItem(quote, evidence.push(quote) - 1));
  find("section", "evidence-stage").hidden = evidence.length === 0;
  if (setFindings("ask", { evidence }) && !hadPlace) revealFirst(evidence, quotes);
}

/** @param {Status} status */
function end(status) {
  steps.hidden = progress.hidden = true;
  setStatus(status);
}

/** @param {Status} status */
function setStatus({ tone, name, meaning }) {
  const line = find("p", "status");
  find("div", "verdict").className = `verdict ${tone}`;
  // A screen reader would repeat it at every event.
  if (line.textContent !== name) line.textContent = name;
  find("p", "meaning").textContent = meaning;
}

copyButton.addEventListener("click", async () => {
  if (!whole) return;
  // The quotes on the cards, since theirs are the spellings that were learnt.
  copyButton.textContent = (await copy(cited({ ...whole, evidence }))) ? "Copied" : "The browser refused to copy";
  setTimeout(() => copyButton.replaceChildren(copyLabel), COPY_NOTICE_MS);
});
