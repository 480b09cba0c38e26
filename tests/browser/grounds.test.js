// What bears an answer out: the checker's verdict, calculations, and a table's header rows.

import assert from "node:assert/strict";
import { SAYS } from "./support/model.js";
import {
  addFile,
  ask,
  assertAccessible,
  assertHighlighted,
  button,
  CLIPBOARD,
  check,
  copied,
  ending,
  eventually,
  LEASE,
  pageTest,
  RENT,
  tab,
  texts,
} from "./support/page.js";

/** Reopens the open answer with other fields, for replies that the scripted model cannot write. */
async function reopenWith(page, fields) {
  await page.route("**/v1/answers/ans_*", async (route) => {
    await route.fulfill({ json: { ...(await (await route.fetch()).json()), ...fields } });
  });
  await page.reload();
  return ending(page);
}

pageTest(
  "an answer that its quotes do not bear out is withheld",
  { ...CLIPBOARD, checker: true },
  async (page, server) => {
    const text = "Rubbish is collected by the city. The rent is due at the end of each quarter. Pets are not allowed.";
    await addFile(page, "lease.txt", text);
    assert.equal(await ask(page, "When is the rent due?"), "Unsure");
    const [{ nearest, attempt }] = (await server.get("/v1/answers")).data;
    assert.equal(attempt, SAYS.answer);
    const assertWithheld = (shown) => {
      for (const written of [SAYS.answer, SAYS.reasoning]) assert.ok(!shown.includes(written), shown);
    };
    assertWithheld(await page.locator("body").innerText());
    assert.deepEqual(
      await texts(page, "#nearest .words"),
      nearest.map((passage) => passage.text),
    );
    const assertAt = (passage) => assertHighlighted(page, text.slice(0, passage.location.utf16_start), passage.text);
    await assertAt(nearest[0]);
    assert.deepEqual(await texts(page, "#place"), ["Passage A"]);
    await page.locator("#nearest .quote").last().click();
    await assertAt(nearest.at(-1));

    await page.getByText("The model’s attempt, not borne out").click();
    assert.ok(await page.getByText(SAYS.answer).isVisible());
    await assertAccessible(page);
    const copy = await copied(page);
    assertWithheld(copy);
    assert.ok(copy.includes("\n\nUnsure: ") && copy.includes(`[1] “${nearest[0].text}” (lease.txt)`), copy);
    await check(page, [copy]);
    assert.equal(await page.locator("#check-summary").getAttribute("class"), "note good");

    await tab(page, "History").click();
    const earlier = page.getByRole("button", { name: /^When is the rent due\? Unsure/ });
    await earlier.waitFor();
    assertWithheld(await page.locator("#history").textContent());
    await earlier.click();
    await page.locator("#attempt:not([open])").waitFor();
    assertWithheld(await page.locator("body").innerText());
  },
);

pageTest("an answer shows its support, its calculations and its table's header", CLIPBOARD, async (page, server) => {
  const lines = ["In thousands of euros", "| Year | 2019 | 2018 |", "| Rent | 950 | 900 |"];
  const text = `${RENT}\n\n${lines.join("\n")}`;
  await addFile(page, "report.txt", text);
  await ask(page, "By how much did it rise?");
  assert.deepEqual(await texts(page, "#support"), [""]);
  const documents = (await server.get("/v1/documents")).data.map(({ id }) => ({ id }));
  const [rent, caption, header, row] = (await server.post("/v1/verify", { documents, quotes: [RENT, ...lines] }))
    .evidence;
  const operands = [
    { value: "950", evidence: 1 },
    { value: "12", evidence: null },
  ];
  const status = await reopenWith(page, {
    support: 0.998,
    evidence: [rent, { ...row, context: [caption, header] }],
    calculations: [{ expression: "950 * 12", result: "11400", operands }],
  });
  assert.equal(status, "Supported");
  assert.deepEqual(await texts(page, "#support"), ["Estimated chance that it is right: over 99%"]);
  assert.deepEqual(await texts(page, "#evidence :is(.context, .words)"), [RENT, ...lines]);
  assert.deepEqual(await texts(page, "#calculations :is(.sum, span)"), ["950 * 12 = 11400", "12 is in no quote"]);
  await button(page, "950 in quote 2").click();
  await assertHighlighted(page, text.slice(0, -row.text.length), row.text);
  assert.deepEqual(await texts(page, "#text mark"), [RENT, ...lines]);
  await assertAccessible(page);

  const copy = await copied(page);
  assert.ok(copy.includes(lines.map((line) => `[2] “${line}” (report.txt)`).join("\n")), copy);
  assert.ok(copy.includes("\n\nCalculation: 950 * 12 = 11400\nEstimated chance that it is right: over 99%"), copy);
  await check(page, [copy]);
  assert.deepEqual(await texts(page, "#check-summary"), [
    "4 of 4 quotes found. The rest of the copied answer is not checked.",
  ]);
});

pageTest("quotes that led to no answer are not called evidence", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await ask(page, "Who won?");
  assert.equal(await reopenWith(page, { status: "no_evidence", answer: "" }), "No evidence");
  assert.deepEqual(await texts(page, "#evidence-stage :is(h2, .words)"), ["What the model quoted", RENT]);
  await ask(page, "When?");
  await eventually(() => texts(page, "#evidence-stage :is(h2, .words)"), ["Evidence", RENT]);
});
