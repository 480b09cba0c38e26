// Asking: the stages, each way that a reply can end, and copying it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { SAYS } from "./support/model.js";
import {
  addFile,
  ask,
  assertHighlighted,
  BEFORE_RENT,
  beginAsking,
  button,
  CLIPBOARD,
  copied,
  ENDLESS,
  ending,
  eventually,
  LEASE,
  pageTest,
  RENT,
  texts,
} from "./support/page.js";

pageTest("the stages arrive in order, and the quote is highlighted in its place", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await page.evaluate(() => {
    window.statuses = [];
    const note = (records) => window.statuses.push(...records.map(({ addedNodes }) => addedNodes[0].data));
    new MutationObserver(note).observe(document.querySelector("#status"), { childList: true });
  });
  assert.equal(await ask(page, "When is rent due?"), "Quotes verified");
  assert.deepEqual((await page.evaluate(() => window.statuses)).slice(-6, -1), [
    "Reading…",
    "Analysing the question…",
    "Quoting…",
    "Reasoning…",
    "Answering…",
  ]);
  assert.deepEqual(await texts(page, "#evidence .words"), [RENT]);
  await assertHighlighted(page, BEFORE_RENT, RENT);
  assert.equal(await page.getByLabel("Evidence sets to judge").isVisible(), false);
});

pageTest("a model that searches in turns has its steps shown, also from the history", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  assert.match(await ask(page, "When is rent due?", { Reading: "agent" }), /^Quotes verified/);
  const turns = [`Searched for ${SAYS.query.trim()} 1 passage in lease.txt`, "Gave quote 1"];
  assert.deepEqual(await texts(page, "#turns li"), turns);
  await assertHighlighted(page, BEFORE_RENT, RENT);
  await page.reload();
  await eventually(() => texts(page, "#turns li"), turns);
});

pageTest("markup in a document, a title, a question and a reply is shown as text", {}, async (page) => {
  const title = '<img src=x onerror="alert(3)">.txt';
  const quote = 'Rent is <a href="/docs">due</a> &amp; <style>*{display:none}</style> payable.';
  const text = `A lease, with </div><script>alert(4)</script> in it.\n\n${quote}`;
  const question = "<u>When</u>?";
  await addFile(page, title, text);
  await ask(page, question);
  await assertHighlighted(page, text.slice(0, -quote.length), quote);
  const expected = {
    "#documents bdi": title,
    "#viewer-title": title,
    "#text": text,
    "#asked": question,
    "#analysis-text": SAYS.analysis,
    "#evidence .words": quote,
    "#evidence bdi": title,
    "#reasoning-text": SAYS.reasoning,
    "#answer-text": SAYS.answer,
  };
  for (const [selector, value] of Object.entries(expected)) assert.deepEqual(await texts(page, selector), [value]);
  await page.getByRole("tab", { name: "History" }).click();
  await eventually(() => texts(page, "#history bdi"), [question]);
  await button(page, "Stored").click();
  await eventually(() => texts(page, "#stored bdi"), [title]);
  assert.equal(await page.locator(":is(main, dialog) :is(img, script, style, a, b, i, u)").count(), 0);
});

pageTest("a false quote is flagged, highlights nothing, and is copied with its flag", CLIPBOARD, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  assert.equal(await ask(page, "What is owed?", { Quoting: "free" }), "Unverified");
  assert.deepEqual(await texts(page, "#evidence .bad .words"), [SAYS.falseQuote]);
  assert.ok(await page.getByText("✕ Not in the documents").isVisible());
  assert.equal(await page.locator("#text mark").count(), 0);
  const text = await copied(page);
  assert.ok(text.includes(`[1] “${SAYS.falseQuote}” (NOT IN THE DOCUMENTS)`) && text.includes("Unverified: "), text);
});

pageTest(
  "an answer is copied with its citations and warnings, over plain HTTP too",
  CLIPBOARD,
  async (page, server) => {
    await addFile(page, "lease.txt", RENT);
    await ask(page, "When?", { "Let the model think first": true });
    const [sent] = (await server.get("/v1/answers")).data[0].warnings;
    const warning = sent.replace("`thinking`", "“Let the model think first”");
    const expected = `When?\n\n${SAYS.answer} [1]\n\n[1] “${RENT}” (lease.txt)\n\nWarning: ${warning}`;
    assert.equal(await copied(page), expected);
    await page.evaluate(async () => {
      await navigator.clipboard.writeText("");
      navigator.clipboard.writeText = undefined;
    });
    assert.equal(await copied(page), expected);
  },
);

pageTest("no evidence is said so", { quotes: false }, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  assert.equal(await ask(page, "Who won?"), "No evidence");
  assert.ok(await page.getByText("found nothing that answers this").isVisible());
  assert.equal(await page.locator("#evidence-stage").isVisible(), false);
});

pageTest("a reply that runs out of tokens is incomplete, and every warning is shown", {}, async (page, server) => {
  await addFile(page, "lease.txt", LEASE);
  await addFile(page, "合同.txt", "租金每月九百元。押金应当退还。".repeat(20));
  assert.equal(await ask(page, "When?", { "Most tokens": 12 }), "Incomplete");
  const { warnings } = (await server.get("/v1/answers")).data[0];
  assert.ok(warnings.length > 1, warnings);
  const named = warnings.map((text) =>
    text
      .replace("`max_tokens`", "“Most tokens in the reply”")
      .replace("documents[0]", "“lease.txt”")
      .replace("documents[1]", "“合同.txt”"),
  );
  assert.deepEqual(await page.locator("#warnings li:visible").allTextContents(), named);
});

pageTest("a partial reading is said so, and the passages read are shaded", {}, async (page, server) => {
  const filler = "Some other matter is set down here.\n".repeat(200);
  const text = `${filler}${LEASE}${filler}`;
  await addFile(page, "long.txt", text);
  assert.equal(await ask(page, "When is rent due?"), "Quotes verified · partly read");
  await assertHighlighted(page, filler + BEFORE_RENT, RENT);
  assert.ok(await page.getByText("The model read only the shaded passages.").isVisible());
  const { passages } = (await server.get("/v1/answers")).data[0].reading;
  const read = passages.map(({ utf16_start, utf16_end }) => text.slice(utf16_start, utf16_end));
  assert.equal((await texts(page, "#text :is(.read, mark)")).join(""), read.join(""));
});

pageTest("reading shows its progress, and Stop stops the server's work", {}, async (page, server) => {
  await addFile(page, "endless.txt", ENDLESS);
  await beginAsking(page, "Why?", { Reading: "whole" });
  await page.getByText(/^[\d,]+ of 134,\d+ tokens$/).waitFor();
  await button(page, "Stop").click();
  assert.equal(await ending(page), "Stopped");
  await eventually(() => server.logged("the client hung up; its work is stopped") !== undefined, true);
  assert.deepEqual((await server.get("/v1/answers")).data, []);
  assert.ok(await button(page, "Ask").isVisible());
});

pageTest("a server that goes away fails the reply", {}, async (page, server) => {
  await addFile(page, "endless.txt", ENDLESS);
  await beginAsking(page, "Why?", { Reading: "whole" });
  await page.getByText(/ of 134,\d+ tokens$/).waitFor();
  await server.stop();
  assert.equal(await ending(page), "Failed");
  assert.deepEqual(await texts(page, "#meaning"), ["The connection broke before the reply ended."]);
  assert.equal(await ask(page, "Why?"), "Failed");
  assert.deepEqual(await texts(page, "#meaning"), ["The server cannot be reached."]);
});

pageTest("a question that is refused names the cause", { flags: ["--max-context", "4096"] }, async (page) => {
  assert.equal(await ask(page, "Why?"), "Failed");
  assert.deepEqual(await texts(page, "#meaning"), ["Add a document first."]);
  await addFile(page, "endless.txt", ENDLESS);
  assert.equal(await ask(page, "Why?", { Reading: "whole" }), "Failed");
  assert.match(await page.locator("#meaning").textContent(), /\d+ tokens.*best passages/);
});

// The scripted model's evidence sets are all the same, so the judge is never asked.
const judge = createServer((_, response) => response.writeHead(500).end()).unref();
await once(judge.listen(0, "127.0.0.1"), "listening");
const flags = ["--judge", `http://127.0.0.1:${judge.address().port}`, "--judge-model", "any"];

pageTest("a server with a judge offers samples", { flags }, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  const request = page.waitForRequest("**/v1/answers");
  assert.equal(await ask(page, "When?", { "Evidence sets to judge": 3 }), "Quotes verified");
  assert.equal((await request).postDataJSON().samples, 3);
});
