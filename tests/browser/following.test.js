// Follow-up questions.

import assert from "node:assert/strict";
import {
  addFile,
  ask,
  assertAccessible,
  button,
  ending,
  eventually,
  hasFocus,
  hold,
  LEASE,
  pageTest,
  tab,
  texts,
} from "./support/page.js";

const field = (page) => page.getByRole("textbox", { name: "Follow-up" });

async function followUp(page, question) {
  await field(page).fill(question);
  await field(page).press("Enter");
}

pageTest("a follow-up goes on from the open answer and its documents, and Ask does not", {}, async (page, server) => {
  await addFile(page, "lease.txt", LEASE);
  assert.equal(await field(page).isVisible(), false);
  await ask(page, "When is rent due?");
  await addFile(page, "annex.txt", "An annex.");
  await followUp(page, "And the year before?");
  assert.equal(await ending(page), "Quotes verified");
  const [second, first] = (await server.get("/v1/answers")).data;
  assert.deepEqual([second.previous, second.document_ids], [first.id, first.document_ids]);
  const heading = ["Follow-up to When is rent due?", "And the year before?"];
  await eventually(() => texts(page, "#previous, #asked"), heading);
  assert.ok(await hasFocus(field(page)));
  assert.equal(await field(page).inputValue(), "");
  await assertAccessible(page);

  await page.reload();
  await eventually(() => texts(page, "#previous, #asked"), heading);
  await button(page, "When is rent due?").click();
  await eventually(() => texts(page, "#previous, #asked"), ["", "When is rent due?"]);
  await ask(page, "And pets?");
  assert.equal((await server.get("/v1/answers")).data[0].previous, undefined);
  await tab(page, "History").click();
  await eventually(() => texts(page, "#history li:has-text('follow-up') bdi"), ["And the year before?"]);
});

pageTest("a follow-up that is stopped or refused keeps its words and its answer", {}, async (page, server) => {
  await addFile(page, "lease.txt", LEASE);
  await ask(page, "When?");
  const release = await hold(page, "**/v1/answers");
  await followUp(page, "And then?");
  await page.keyboard.press("Escape");
  assert.equal(await ending(page), "Stopped");
  release();
  await button(page, "When?").click();
  assert.equal(await field(page).inputValue(), "And then?");

  await server.delete(`/v1/answers/${new URL(page.url()).hash.slice(1)}`);
  await button(page, "Follow up").click();
  await page.locator("#ask-problem", { hasText: "is no longer stored. Ask a new question" }).waitFor();
  assert.deepEqual(await texts(page, "#asked"), ["When?"]);
  assert.equal(await field(page).inputValue(), "And then?");
});
