// Checking claims.

import assert from "node:assert/strict";
import {
  addFile,
  assertAccessible,
  assertHighlighted,
  button,
  eventually,
  pageTest,
  RENT,
  tab,
  texts,
} from "./support/page.js";

const PETS = "Pets are not allowed.";
const TERMS = `${RENT} ${PETS}`;
const ANYTHING = "#claims-checked li, :is(#claims-summary, #claims-problem):not(:empty), #text mark";

const field = (page) => page.getByLabel("Claims to check");

async function beginChecking(page, claims) {
  await tab(page, "Check claims").click();
  await field(page).fill(claims.join("\n"));
  await button(page, "Check").click();
}

pageTest("each claim gets a verdict, and leads to its passages", { checker: true }, async (page) => {
  await addFile(page, "lease.txt", TERMS);
  await beginChecking(page, ["1. The rent must be paid every month. [4]", "", "2. Pets are allowed."]);
  await eventually(() => texts(page, "#claims-summary.bad"), ["1 of 2 claims not supported."]);
  assert.deepEqual(await texts(page, "#claims-checked :is(.claim, strong, .aside)"), [
    "The rent must be paid every month.",
    "✓ Supported",
    "Not checked: 1. … [4]",
    "Pets are allowed.",
    "✕ Not supported",
    "Not checked: 2.",
  ]);
  await page.locator("#claims-checked > .bad button", { hasText: PETS }).click();
  await assertHighlighted(page, `${RENT} `, PETS);
  assert.match(await page.locator("#place").textContent(), /^Passage 2[A-Z]$/);
  await assertAccessible(page);

  await field(page).pressSequentially("!");
  assert.deepEqual(await texts(page, ANYTHING), []);
});

pageTest("a long list shows its progress, and a change to it stops the check", {}, async (page) => {
  await addFile(page, "lease.txt", TERMS);
  let repliesLeft = 1;
  await page.route("**/v1/check", (route) => {
    const verdictOn = (text) => ({ text, verdict: "supported", support: 0.9, evidence: [] });
    const claims = route.request().postDataJSON().claims.map(verdictOn);
    if (repliesLeft-- > 0) return route.fulfill({ json: { claims, warnings: ["documents[0] is <b>odd</b>."] } });
  });
  const claims = Array.from({ length: 25 }, (_, index) => `There are ${index} rooms.`);
  const second = page.waitForRequest((request) => request.postData()?.includes(claims[10]));
  await beginChecking(page, claims);
  await second;
  assert.deepEqual(await texts(page, "#claims-summary"), ["Checked 10 of 25 claims…"]);
  await Promise.all([page.waitForEvent("requestfailed"), field(page).press("Enter")]);
  assert.deepEqual(await texts(page, ANYTHING), []);

  repliesLeft = 3;
  await beginChecking(page, claims);
  await eventually(() => texts(page, "#claims-summary.good"), ["25 of 25 claims supported."]);
  assert.deepEqual(await texts(page, "#claims-checked .claim"), claims);
  assert.deepEqual(await texts(page, "#claims-warnings li"), ["“lease.txt” is <b>odd</b>."]);
  await addFile(page, "annex.txt", "An annex.");
  assert.deepEqual(await texts(page, `${ANYTHING}, #claims-warnings li`), []);
});

pageTest("claims that cannot be checked are told why", {}, async (page) => {
  const assertRefused = async (claims, problem) => {
    await beginChecking(page, claims);
    await page.locator("#claims-problem:not(:empty)").waitFor();
    assert.match((await texts(page, ANYTHING)).join("|"), problem);
  };
  await assertRefused([PETS], /^Add a document first\.$/);
  await addFile(page, "lease.txt", TERMS);
  await assertRefused(["-", " "], /^Paste a claim first\.$/);
  await assertRefused([PETS, "word ".repeat(201)], /^Claim 2 has over 1,000 characters/);
  await assertRefused([PETS], /^[^|]*checker[^|]*$/i);
});
