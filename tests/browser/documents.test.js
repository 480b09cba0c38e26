// Adding documents, checking quotes in them, and what the server stores.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import {
  addFile,
  ask,
  assertHighlighted,
  BEFORE_RENT,
  button,
  check,
  ending,
  eventually,
  hold,
  LEASE,
  pageTest,
  RENT,
  tab,
  texts,
} from "./support/page.js";

pageTest("files are dropped and text is pasted, and a quote opens its own document", {}, async (page) => {
  const dataTransfer = await page.evaluateHandle((lease) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([lease], "lease.txt"));
    transfer.items.add(new File([lease], "lease.txt"));
    transfer.items.add(new File(["\uFEFFAn annex."], "annex.txt"));
    return transfer;
  }, LEASE);
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await button(page, "Paste text").click();
  await page.getByRole("textbox", { name: "Text", exact: true }).fill("House rules\nNo smoking.");
  await button(page, "Add").click();

  await check(page, [RENT, "No smoking"]);
  assert.deepEqual(await texts(page, "#documents bdi"), ["lease.txt", "annex.txt", "House rules"]);
  await assertHighlighted(page, BEFORE_RENT, RENT);
  await page.locator("#checked .quote").last().click();
  await assertHighlighted(page, "House rules\n", "No smoking");
  assert.deepEqual(await texts(page, "#viewer-title"), ["House rules"]);
});

pageTest("a file that is refused says why, and no question goes on without it", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await addFile(page, "scan.png", Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"));
  assert.match(await page.locator("#documents .bad").textContent(), /image/);
  assert.equal(await ask(page, "When?"), "Failed");
  await button(page, "Remove scan.png").click();
  assert.equal(await ask(page, "When?"), "Quotes verified");
});

pageTest("pasted quotes get a verdict each, and overlapping ones keep the text whole", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await check(page, [`“${RENT}”`, "", "each month.   Pets are", "", "Pets are allowed.", "押金应当退还"]);
  assert.deepEqual(await texts(page, "#check-summary"), ["1 of 4 quotes not found."]);
  assert.deepEqual(await texts(page, "#checked strong"), [
    "✓ Verbatim",
    "✓ Verbatim but for spacing or typography",
    "✕ Not in the documents",
    "✓ Verbatim",
  ]);
  await page.locator("#checked .quote").nth(1).click();
  await assertHighlighted(page, LEASE.slice(0, LEASE.indexOf("each month")), "each month. Pets are");
  assert.deepEqual(await texts(page, "#text"), [LEASE]);
  assert.equal((await texts(page, "#text mark")).join(""), `押金应当退还${RENT} Pets are`);
  await tab(page, "Ask").click();
  assert.deepEqual(await texts(page, "#text mark"), []);
});

pageTest("a leading U+FEFF shifts no highlight, and U+2028 breaks no stream", {}, async (page, server) => {
  const quote = "Rent is due\u2028monthly.";
  await server.post("/v1/documents", { title: "Marked", text: `\uFEFFA lease.\n\n${quote}` });
  await button(page, "Stored").click();
  await page.getByRole("button", { name: /^Marked/ }).click();
  await ask(page, "When?");
  const [{ text }] = (await server.get("/v1/answers")).data[0].evidence;
  assert.ok(text.startsWith("Rent is due"));
  await assertHighlighted(page, "\uFEFFA lease.\n\n", text);
});

pageTest("in 2 MB, only what is near the quote is laid out, and far places are reached", {}, async (page) => {
  const lines = (from) =>
    Array.from(
      { length: 15_000 },
      (_, line) => `第${from + line}条 😀 is one of the many clauses that this text holds.\r\n`,
    ).join("");
  const long = `${"Quite long and ".repeat(700)}done.`;
  const start = `Twice said.\r\n${lines(0)}`;
  const text = `${start}${long}\r\n${lines(15_000)}Twice said.\r\n`;
  assert.ok(Buffer.byteLength(text) > 2e6);
  await addFile(page, "big.txt", text);
  await check(page, [long, "Twice said."]);
  await assertHighlighted(page, start, long);
  assert.ok((await page.locator("#text mark.current").count()) > 1, "the quote crosses chunks");
  await page.getByText("Also in 1 other place").click();
  await button(page, "place 2").click();
  await assertHighlighted(page, text.slice(0, text.lastIndexOf("Twice")), "Twice said.");

  assert.ok((await page.locator("#text").textContent()) === text);
  const laidOut = await page.locator("#text > div").evaluateAll((chunks) => {
    const isLaidOut = (chunk) =>
      chunk.appendChild(document.createElement("span")).checkVisibility({ contentVisibilityAuto: true });
    return chunks.filter(isLaidOut).length;
  });
  assert.ok(laidOut > 0 && laidOut < 10, `${laidOut}`);
});

pageTest("an answer comes back from the history or its address, with its documents", {}, async (page, server) => {
  await addFile(page, "lease.txt", LEASE);
  await addFile(page, "annex.txt", "An annex.");
  await ask(page, "When?");
  const address = page.url();
  const old = { documents: [{ text: "Other text." }], max_tokens: 1 };
  for (let number = 0; number < 25; number++) await server.post("/v1/answers", { ...old, question: `${number}?` });

  const assertRestored = async () => {
    assert.equal(await ending(page), "Quotes verified");
    assert.deepEqual(await texts(page, "#documents bdi"), ["lease.txt", "annex.txt"]);
    await assertHighlighted(page, BEFORE_RENT, RENT);
    assert.equal(page.url(), address);
  };
  await page.reload();
  await assertRestored();
  await page.evaluate(() => sessionStorage.clear());
  await page.goto(server.url);
  await tab(page, "History").click();
  await button(page, "Show more").click();
  await page.getByRole("button", { name: /^When\?/ }).click();
  await assertRestored();
});

pageTest("deleting asks first, and clears what was shown of it", {}, async (page, server) => {
  await addFile(page, "lease.txt", LEASE);
  await ask(page, "First?");
  await ask(page, "Second?");
  await tab(page, "History").click();
  await Promise.all([
    page.waitForEvent("dialog").then((dialog) => dialog.dismiss()),
    button(page, "Delete Second?").click(),
  ]);
  page.on("dialog", (dialog) => dialog.accept());
  await button(page, "Delete First?").click();
  await eventually(() => texts(page, "#history bdi"), ["Second?"]);
  assert.equal((await server.get("/v1/answers")).data.length, 1);

  await button(page, "Stored").click();
  await button(page, "Delete lease.txt").click();
  await page.getByText("No documents are stored.").waitFor();
  assert.deepEqual((await server.get("/v1/documents")).data, []);
  assert.deepEqual(await texts(page, "#documents li, #text div, #evidence li"), []);
  await eventually(() => texts(page, "#history bdi"), []);
});

pageTest("a file added while the model loads waits for it", {}, async (page) => {
  const problem = { code: "model_loading", detail: "the model is still loading" };
  await page.route("**/readyz", (route) =>
    route.fulfill({ status: 503, contentType: "application/problem+json", json: problem }),
  );
  await page.reload();
  await page.getByText("The model is still loading.").waitFor();
  await page.locator("#files").setInputFiles({ name: "lease.txt", mimeType: "text/plain", buffer: Buffer.from(LEASE) });
  assert.deepEqual(await texts(page, "#documents .small"), ["Reading…"]);
  await page.unroute("**/readyz");
  assert.equal(await ask(page, "When?"), "Quotes verified");
});

const EMBEDDER = fileURLToPath(new URL("../../crates/model/tests/parity/fixtures/bert_embedder", import.meta.url));

pageTest("a document shows its indexing until that is done", { flags: ["--embedder", EMBEDDER] }, async (page) => {
  // The page's own polls wait, so that the note is seen however quick the embedder is.
  const see = await hold(page, /documents\/doc_\w+$/);
  await addFile(page, "lease.txt", LEASE);
  assert.deepEqual(await texts(page, "#documents .indexing"), ["Indexing: 0 of 1 passage. You can ask already."]);
  assert.equal(await ask(page, "When?"), "Quotes verified");
  see();
  await eventually(() => texts(page, "#documents .indexing"), []);
});
