// The keyboard, a phone, and both colour schemes.

import assert from "node:assert/strict";
import {
  addFile,
  ask,
  assertAccessible,
  assertHighlighted,
  BEFORE_RENT,
  button,
  check,
  ending,
  eventually,
  hasFocus,
  LEASE,
  PHONE,
  pageTest,
  RENT,
  tab,
} from "./support/page.js";

async function tabTo(page, locator, key = "Tab") {
  for (let presses = 0; !(await hasFocus(locator)); presses++) {
    assert.ok(presses < 30, `${key} does not reach ${locator}`);
    await page.keyboard.press(key);
  }
}

pageTest("the keyboard alone pastes, asks, visits a quote and changes tabs", {}, async (page) => {
  const { keyboard } = page;
  await tabTo(page, button(page, "Paste text"));
  await keyboard.press("Enter");
  await keyboard.insertText(`A lease.\n\n${RENT}`);
  await keyboard.press("Tab");
  await keyboard.type("Lease\n");
  await tabTo(page, page.getByLabel("Question"));
  await keyboard.type("When?\n");
  assert.equal(await ending(page), "Quotes verified");

  const quote = page.locator("#evidence .quote").last();
  await tabTo(page, quote);
  await keyboard.press("Enter");
  await assertHighlighted(page, "", "A lease.");
  assert.ok(await hasFocus(page.locator("#text")));
  await keyboard.press("Escape");
  assert.ok(await hasFocus(quote));

  await tabTo(page, tab(page, "Ask"), "Shift+Tab");
  await keyboard.press("ArrowLeft");
  assert.ok(await hasFocus(tab(page, "History")));
  await page.getByRole("button", { name: /^When\?/ }).waitFor();
});

pageTest(
  "on a phone nothing is wider than the screen, and a tap goes to the quote and back",
  { browser: PHONE },
  async (page) => {
    await addFile(page, `${"long".repeat(40)}.txt`, LEASE + "unbroken".repeat(100));
    await ask(page, "When?");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    const quote = page.locator("#evidence .quote");
    await quote.tap();
    await assertHighlighted(page, BEFORE_RENT, RENT);
    await button(page, "Back").tap();
    const isOnScreen = ({ y, height }) => y + height > 0 && y < PHONE.viewport.height;
    await eventually(async () => isOnScreen(await quote.boundingBox()), true);
  },
);

for (const colorScheme of ["light", "dark"]) {
  pageTest(`axe finds no fault in ${colorScheme} mode`, { browser: { colorScheme } }, async (page) => {
    const ink = await page.evaluate(() => getComputedStyle(document.body).color);
    assert.equal(Number(/\d+/.exec(ink)[0]) > 128, colorScheme === "dark");
    await assertAccessible(page);
    await addFile(page, "lease.txt", LEASE + "Some other matter.\n".repeat(200));
    for (const Quoting of ["sentence", "free"]) {
      await ask(page, "When is rent due?", { Quoting });
      await assertAccessible(page);
    }
    await check(page, [`1. ${RENT}`, "“Some other matter.” (or so it says)", "Not said."]);
    await assertAccessible(page);
    await tab(page, "History").click();
    await page.locator("#history li").first().waitFor();
    await assertAccessible(page);
    await button(page, "Paste text").click();
    await assertAccessible(page);
  });
}
