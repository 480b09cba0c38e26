// Quotes as people paste them, and as the page shows and copies them.

import assert from "node:assert/strict";
import { SAYS } from "./support/model.js";
import { addFile, ask, button, CLIPBOARD, check, copied, eventually, pageTest, RENT, texts } from "./support/page.js";

const PETS = "Pets are not allowed.";
const NOTICE = "Notice takes thirty (30) days.";
const TERMS = `${RENT} ${PETS} ${NOTICE}
4. The Tenant may keep a bicycle. Guests may smoke on the terrace. Repairs are paid by the Landlord.
The deposit is held by Mr. Smith. Keys are with Mr. Jones. "Tenant" means the signer. The tenants' hall is shared.
Some ex-
amples follow after a 14-
day wait. 租金每月九百元。押金应当退还。`;

/** Each card as its tone, the words that were checked, and what was set aside. */
function cards(page) {
  return page.locator("#checked > li").evaluateAll((items) =>
    items.map((item) => {
      const parts = [...item.querySelectorAll(".words, .aside bdi")].map((part) => part.textContent);
      return [item.className, ...parts];
    }),
  );
}

/** `cases` pairs what is pasted with its cards. They are checked at once, with blank lines between them. */
async function assertCards(page, cases) {
  await check(page, [cases.map(([pasted]) => pasted).join("\n\n")]);
  assert.deepEqual(
    await cards(page),
    cases.flatMap(([, ...expected]) => expected),
  );
}

pageTest("a true quote is found however it was pasted, and what was left out is shown", {}, async (page) => {
  await addFile(page, "lease (1).txt", TERMS);
  const marks = ['""', "''", "“”", "‘’", "«»", "»«", "„“", "‹›", "「」", "『』", ["« ", " »"], ["**“", "”**"]];
  const markers = ["- ", "* ", "•", "– ", "> ", "1. ", "12) ", "(a) ", "iv. ", "[3] ", "Quote 2: ", "> 1. "];
  const citations = ["[1]", "[1][2]", "(p. 3)", "(lease (1).txt, pages 3–4)", "(Smith et al., 2020)", "— a.pdf, § 2"];
  await assertCards(page, [
    ...marks.map(([open, close]) => [`${open}${RENT}${close}`, ["good", RENT]]),
    ...markers.map((marker) => [`${marker}${RENT}`, ["good", RENT, marker.trim()]]),
    ...citations.map((citation) => [`${RENT} ${citation}`, ["good", RENT, citation]]),
    [`2. ‘${PETS}’ — Jane Doe, The Lease`, ["good", PETS, "2.", "— Jane Doe, The Lease"]],
    [`“${PETS}”\n— The Lease, p. 2`, ["good", PETS, "— The Lease, p. 2"]],
    [`3.1 “${PETS}”²`, ["good", PETS, "3.1", "²"]],
    ["Pets are not allowed (p. 3).", ["good", "Pets are not allowed", "(p. 3)."]],
    ["'The tenants' hall is shared.'", ["good", "The tenants' hall is shared."]],
    ['"Tenant" means the signer.', ["good", '"Tenant" means the signer.']],
    ["4. The Tenant may", ["good", "4. The Tenant may"]],
    ["Rent is due on the\nfirst day of each month.", ["good", RENT]],
    ["> Repairs are paid by the\n> Landlord.", ["good", "Repairs are paid by the Landlord.", ">"]],
    ["Notice takes thirty\n(30) days.", ["good", NOTICE]],
    ["Pets are not al-\nlowed.", ["good", PETS]],
    ["Some examples follow after a 14-day wait.", ["good", "Some examples follow after a 14-day wait."]],
    ["租金每月\n九百元。", ["good", "租金每月九百元。"]],
    [`“${RENT}\n${PETS}” (p. 1)`, ["good", `${RENT} ${PETS}`, "(p. 1)"]],
    [`${PETS}\n${RENT}`, ["good", PETS], ["good", RENT]],
    ["- not allowed\n- each\n  month", ["good", "not allowed", "-"], ["good", "each month", "-"]],
    ['"not allowed"\n"each month"', ["good", "not allowed"], ["good", "each month"]],
  ]);
  assert.match(await page.locator("#check-summary.good").textContent(), /^(\d+) of \1 quotes found\.$/);
});

pageTest("no mark, marker, citation or line break lets a false quote pass", {}, async (page) => {
  await addFile(page, "lease.txt", TERMS);
  const added = [
    `${PETS} (except cats)`,
    `${PETS} (Except Cats)`,
    `${PETS} (except cats, p. 3)`,
    `${PETS} (lease.txt says otherwise)`,
    `${PETS} [unless small]`,
    `${PETS} — unless small`,
    "Rent is due (January, 2020)",
    "Notice takes thirty (60)",
    "(60) days.",
    "No. Guests may smoke",
    '"Tenant" means anyone.',
    `“${PETS}” Cats are.`,
  ];
  await assertCards(page, [
    ...added.map((pasted) => [pasted, ["bad", pasted]]),
    ["1. «Pets are allowed.» (lease.txt)", ["bad", "Pets are allowed.", "1.", "(lease.txt)"]],
    [`“${PETS}” (except cats)`, ["warn", PETS, "(except cats)"]],
    [`“${PETS}\n${RENT}”`, ["bad", `${PETS} ${RENT}`]],
    ["Rent is due on the\nlast day of each month.", ["bad", "Rent is due on the last day of each month."]],
    ["The Tenant may\nsmoke on the terrace.", ["warn", "The Tenant may"], ["warn", "smoke on the terrace."]],
    ["Repairs are paid by the\nTenant", ["warn", "Repairs are paid by the"], ["warn", "Tenant"]],
    ["The deposit is held by Mr.\nJones.", ["warn", "The deposit is held by Mr."], ["warn", "Jones."]],
    ["Notice takes thirty\n(7) days.", ["warn", "Notice takes thirty"], ["warn", "days.", "(7)"]],
  ]);
  await check(page, ["The Tenant may", "smoke on the terrace."]);
  assert.equal(await page.locator("#check-summary").getAttribute("class"), "note warn");
});

pageTest("broken words are whole on cards and in a copy, and the copy passes the check", CLIPBOARD, async (page) => {
  const printed = "Real ex-\namples of non-\nrefundable third-\r\nparty fees, pre-\nand post-war, go to Anglo-\nSaxon";
  const whole = "Real examples of non-refundable third-party fees, pre- and post-war, go to Anglo-Saxon";
  const quote = `${whole} clerks in a 30-day term.`;
  await addFile(page, "a “lease” (1).txt", `${printed} clerks in a 30-\nday term.\n\nA third-party fee is a fee.`);
  await ask(page, "Which fees?\n\nAnd when?", { "Let the model think first": true });
  await eventually(() => texts(page, "#evidence .words"), [quote]);
  const copy = await copied(page);
  assert.ok(copy.includes(`[1] “${quote}” (a “lease” (1).txt)`), copy);

  await check(page, [copy]);
  await eventually(() => cards(page), [["good", quote, "[1]", "(a “lease” (1).txt)"]]);
  const [question, answer, warnings] = await page.locator("#skipped li:visible").allTextContents();
  assert.deepEqual([question, answer], ["Which fees?\nAnd when?", `${SAYS.answer} [1]`]);
  assert.match(warnings, /^Warning: /);

  await check(page, ["Fees are void.", "", copy.replace("30-day", "60-day"), "", "Fees are due."]);
  assert.deepEqual(await texts(page, "#check-summary"), [
    "3 of 3 quotes not found. The rest of the copied answer is not checked.",
  ]);
});

pageTest("verdicts go when the quotes or the documents change", {}, async (page) => {
  await addFile(page, "lease.txt", TERMS);
  const changes = [
    () => page.getByLabel("Quotes to check").pressSequentially("!"),
    () => addFile(page, "annex.txt", "An annex."),
    () => button(page, "Remove annex.txt").click(),
  ];
  for (const change of changes) {
    await check(page, [RENT]);
    assert.deepEqual(await texts(page, "#check-summary"), ["1 of 1 quote found."]);
    await change();
    assert.deepEqual(await texts(page, "#checked li, #check-summary:not(:empty), #text mark"), []);
  }
});
