// The page on a server that has API keys, and background answers in its history.

import assert from "node:assert/strict";
import {
  addFile,
  ask,
  button,
  ENDLESS,
  ending,
  enterKey,
  eventually,
  LEASE,
  pageTest,
  tab,
  texts,
} from "./support/page.js";

pageTest("the page asks for a key, keeps the question, and shows each owner only its own", {}, async (page, server) => {
  const [first, second] = ["first", "second"].map((name) => server.keys("create", name));
  await page.reload();
  await enterKey(page, "ear_wrong");
  await page.locator("#key-problem", { hasText: "unknown, or was revoked" }).waitFor();
  await Promise.all([page.waitForEvent("load"), enterKey(page, ` ${first} `)]);
  await addFile(page, "lease.txt", LEASE);
  assert.equal(await ask(page, "When is rent due?"), "Quotes verified");

  await button(page, "API key").click();
  await Promise.all([page.waitForEvent("load"), enterKey(page, second)]);
  await page.locator("#ask-problem", { hasText: "There is no answer" }).waitFor();
  assert.equal(await page.getByLabel("Question").inputValue(), "When is rent due?");
  assert.doesNotMatch(await page.locator("#ask-problem").textContent(), /ans_/);
  await tab(page, "History").click();
  await page.getByText("No answers are stored.").waitFor();
  assert.doesNotMatch(await page.locator("body").textContent(), /lease\.txt|Rent is due/);

  server.keys("revoke", "second");
  await button(page, "Stored").click();
  await Promise.all([page.waitForEvent("load"), button(page, "Forget the key").click()]);
  await button(page, "Use this key").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

pageTest("an open background answer is followed to its end", { flags: ["--max-batch", "1"] }, async (page, server) => {
  const submit = (text, more) =>
    server.post("/v1/answers", { question: "When?", documents: [{ text }], background: true, ...more });
  const blocker = await submit(ENDLESS, { reading: "whole" });
  const job = await submit(LEASE, { max_evidence: 1 });
  await page.goto(`${server.url}/#${job.id}`);
  await eventually(() => texts(page, "#status"), ["Queued"]);

  await server.post(`/v1/answers/${blocker.id}/cancel`, {});
  assert.equal(await ending(page), "Quotes verified");
  await tab(page, "History").click();
  await page.locator("#history li", { hasText: "Cancelled" }).waitFor();
});
