// No slip loses work: a double click, a reload, a question that is not asked, the history, and Back.

import assert from "node:assert/strict";
import {
  addFile,
  ask,
  assertHighlighted,
  BEFORE_RENT,
  beginAsking,
  button,
  ending,
  eventually,
  hold,
  LEASE,
  PHONE,
  pageTest,
  RENT,
  tab,
  texts,
} from "./support/page.js";

pageTest("the second half of a double click presses no other button", {}, async (page) => {
  for (const name of ["a.txt", "b.txt", "c.txt"]) await addFile(page, name, LEASE);
  await button(page, "Remove a.txt").dblclick();
  assert.deepEqual(await texts(page, "#documents bdi"), ["b.txt", "c.txt"]);

  await hold(page, "**/v1/answers");
  await beginAsking(page, "When?");
  await button(page, "Stop").dblclick({ delay: 50 });
  assert.deepEqual(await texts(page, "#status"), ["Stopped"]);
  await button(page, "Ask").dblclick({ delay: 50 });
  assert.deepEqual(await texts(page, "#status"), ["Waiting for the model…"]);
  for (let repeats = 0; repeats < 2; repeats++) await page.keyboard.down("Enter");
  assert.deepEqual(await texts(page, "#status"), ["Stopped"]);
});

pageTest("a reload keeps the documents, the drafts, the options and the tab", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await ask(page, "When?", { Quoting: "span", "Let the model think first": true });
  await addFile(page, "annex.txt", "An annex.");
  await page.getByLabel("Question").fill("And pets?");
  await tab(page, "Check quotes").click();
  await page.getByLabel("Quotes to check").fill(RENT);
  await hold(page, "**/v1/documents");
  await page
    .locator("#files")
    .setInputFiles({ name: "slow.txt", mimeType: "text/plain", buffer: Buffer.from("Slow.") });

  await page.reload();
  await eventually(() => texts(page, "#documents bdi, #asked"), ["lease.txt", "annex.txt", "When?"]);
  assert.match(await page.locator("#documents-notice").textContent(), /^“slow\.txt” had not been read/);
  assert.ok(await page.getByLabel("Quotes to check").isVisible());
  const values = await Promise.all(["#question", "#quotes", "#quoting"].map((field) => page.inputValue(field)));
  assert.deepEqual(values, ["And pets?", RENT, "span"]);
  assert.ok(await page.isChecked("#thinking"));
});

pageTest("a question that is blank or refused leaves the open answer", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await ask(page, "When?");
  const address = page.url();
  const assertKept = async (question, problem) => {
    await beginAsking(page, question);
    await page.locator("#ask-problem", { hasText: problem }).waitFor();
    assert.deepEqual(await texts(page, "#status, #asked, #evidence .words"), ["Quotes verified", "When?", RENT]);
    assert.equal(page.url(), address);
  };
  await assertKept(" \n ", "Type a question first.");
  await assertKept("Why? ".repeat(7000), "limit");
  await button(page, "Remove lease.txt").click();
  await assertKept("Why?", "Add a document first.");
});

pageTest("an answer from the history leaves the list as it is, and offers its documents", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await ask(page, "First?");
  await button(page, "Remove lease.txt").click();
  await addFile(page, "annex.txt", "An annex.");
  await ask(page, "Second?");
  await tab(page, "History").click();
  await page.getByRole("button", { name: /^First\?/ }).click();
  await assertHighlighted(page, BEFORE_RENT, RENT);
  assert.deepEqual(await texts(page, "#documents bdi"), ["annex.txt"]);
  assert.match(await page.locator("#sources").innerText(), /asked of “lease\.txt”/);
  await button(page, "Add to the list").click();
  await eventually(() => texts(page, "#documents bdi"), ["annex.txt", "lease.txt"]);
  assert.equal(await page.locator("#sources").isVisible(), false);
});

pageTest(
  "on a phone, Back leaves the document, a dialog or a tab, and keeps the answer",
  { browser: PHONE },
  async (page) => {
    await addFile(page, "lease.txt", LEASE + "Some other matter.\n".repeat(50));
    await ask(page, "When?");
    const address = page.url();
    const quote = page.locator("#evidence .quote");
    const isOnScreen = ({ y, height }) => y + height > 0 && y < PHONE.viewport.height;
    await quote.tap();
    await assertHighlighted(page, BEFORE_RENT, RENT);
    assert.equal(isOnScreen(await quote.boundingBox()), false);
    await page.goBack();
    await eventually(async () => isOnScreen(await quote.boundingBox()), true);

    for (const opener of [button(page, "Stored"), button(page, "Paste text"), tab(page, "History")]) {
      await opener.tap();
      await page.goBack();
      await eventually(() => page.locator("dialog:visible, #history-panel:visible").count(), 0);
    }
    assert.equal(await ending(page), "Quotes verified");
    assert.equal(page.url(), address);

    // Closing by the page's own button must not pile up steps.
    await quote.tap();
    const steps = await page.evaluate(() => history.length);
    await button(page, "Back").tap();
    await quote.tap();
    assert.equal(await page.evaluate(() => history.length), steps);
  },
);
