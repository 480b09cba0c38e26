// Shows a reply: as it arrives, once it is whole, or as far as it came.

/** @import { Answer, Evidence, Stage, Step, StreamEvent } from "./types.js" */
/** @import { Status } from "./words.js" */

import { calculationItem } from "./calculations.js";
import { cited, copy } from "./citing.js";
import { find, make } from "./dom.js";
import { addressAnswer } from "./navigation.js";
import { quoteItem, revealFirst } from "./quotes.js";
import { setFindings } from "./tabs.js";
import { turnItem } from "./turns.js";
import { nearestList, showUnsure } from "./unsure.js";
import { count, dotted, isPartial, statusOf, supportOf, warningsOf } from "./words.js";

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
const quotesHeading = find("h2", "evidence-heading");
const copyButton = find("button", "copy");
const copyLabel = copyButton.textContent;

/** @type {Evidence[]} */
let evidence = [];
/** @type {Evidence[]} */
let nearest = [];
/** @type {Answer | undefined} */
let whole;
/** @type {string | undefined} */
let previous;

/** Nothing while a reply is arriving, or if it did not end. */
export function shownAnswer() {
  return whole;
}

/** Of the answer that the reply follows up, also while it is arriving. */
export function previousId() {
  return previous;
}

/** @param {() => void} listener Called when `shownAnswer` or `previousId` changes. */
export function onReplyChange(listener) {
  reply.addEventListener("replychange", listener);
}

/** @param {string} documentId */
export function quotesFrom(documentId) {
  return [...evidence, ...nearest].some(({ location }) => location?.document_id === documentId);
}

/** @param {Pick<Answer, "question" | "previous">} request */
export function beginReply(request) {
  clearReply();
  previous = request.previous;
  reply.hidden = steps.hidden = false;
  find("h2", "asked").textContent = request.question;
  enter("reading");
  setStatus({ tone: "", name: "Waiting for the model…", meaning: "" });
  bar.removeAttribute("value");
  find("span", "progress-text").textContent = "Not begun";
  reply.dispatchEvent(new Event("replychange"));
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
  nearest = showUnsure(answer);
  // Reasoning and calculations would give a withheld answer away.
  const shown = answer.status === "unsupported" ? { ...answer, reasoning: "", calculations: [] } : answer;
  for (const stage of PROSE) {
    const paragraph = find("p", `${stage}-text`);
    paragraph.textContent = "";
    paragraph.closest(".stage")?.setAttribute("hidden", "");
    write(stage, shown[stage] ?? "");
  }
  find("ol", "calculations").replaceChildren(...shown.calculations.map((own) => calculationItem(own, evidence)));
  find("section", "calculations-stage").hidden = shown.calculations.length === 0;
  find("p", "support").textContent = supportOf(answer);
  if (["unsupported", "no_evidence"].includes(answer.status)) quotesHeading.textContent = "What the model quoted";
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
  // The same array keeps the user's place in the document.
  const all = nearest.length > 0 ? [...evidence, ...nearest] : evidence;
  const isShown = setFindings("ask", { evidence: all, passages: isPartial(answer) ? passages : undefined });
  if (isShown) revealFirst(all, nearestList, evidence.length);
  addressAnswer(answer.id);
  reply.dispatchEvent(new Event("replychange"));
}

/** @param {string} [cause] None if the user stopped it. */
export function abandonReply(cause) {
  const meaning = "What is shown is unfinished, and was not stored.";
  end(cause ? { tone: "bad", name: "Failed", meaning: cause } : { tone: "warn", name: "Stopped", meaning });
}

export function clearReply() {
  whole = previous = undefined;
  evidence = [];
  nearest = showUnsure();
  quotesHeading.textContent = "Evidence";
  reply.hidden = copyButton.hidden = true;
  for (const stage of reply.querySelectorAll(".stage")) stage.setAttribute("hidden", "");
  for (const part of reply.querySelectorAll(".stage > :is(p, ol), #answer-text, #support, #warnings, #facts"))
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
  copyButton.textContent = (await copy(cited({ ...whole, evidence, nearest })))
    ? "Copied"
    : "The browser refused to copy";
  setTimeout(() => copyButton.replaceChildren(copyLabel), COPY_NOTICE_MS);
});
