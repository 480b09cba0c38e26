// Chromium, and the page as a user works it. `CHROMIUM` names the browser if it is not `chromium` on the PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { startServer } from "./server.js";

/** A hang fails the test after this long. It is no measure of speed. */
const PATIENCE_MS = 120_000;

/** Emoji, Chinese and CRLF make the three units of offset differ before the sentence that the model quotes. */
export const RENT = "Rent is due on the first day of each month.";
export const BEFORE_RENT = "Lease 😀👩‍👩‍👧 of the flat.\r\n租金每月九百元。押金应当退还𠀀。\r\n";
export const LEASE = `${BEFORE_RENT}${RENT} Pets are not allowed.\r\n`;
/** Takes even the scripted model far longer to read than a test that uses it runs. */
export const ENDLESS = "Word upon word. ".repeat(8400);
export const CLIPBOARD = { browser: { permissions: ["clipboard-read", "clipboard-write"] } };
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

let browser;
before(async () => {
  const name = process.env.CHROMIUM ?? "chromium";
  const places = process.env.PATH.split(delimiter).map((folder) => resolve(folder, name));
  const executablePath = places.find(existsSync);
  assert.ok(executablePath, `there is no ${name} on the PATH; install it, or name one in CHROMIUM`);
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

/**
 * A test with a server and a browser context of its own. It also fails on a script's error, on a breach of
 * the content security policy, and on a request to any other host.
 */
export function pageTest(name, options, body) {
  test(name, async (t) => {
    const server = await startServer(options);
    t.after(server.stop);
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options.browser });
    t.after(() => context.close());
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("request", (request) => request.url().startsWith(`${server.url}/`) || faults.push(request.url()));
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("Failed to load")) faults.push(message.text());
    });
    await page.goto(server.url);
    await body(page, server);
    assert.deepEqual(faults, []);
  });
}

/** Asserts that `read` comes to give `expected`. */
export async function eventually(read, expected) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline) await sleep(20);
  assert.deepEqual(await read(), expected);
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const tab = (page, name) => page.getByRole("tab", { name });
export const texts = (page, selector) => page.locator(selector).allTextContents();
export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

export async function addFile(page, name, content) {
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Add files").click();
  await (await chooser).setFiles({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });
  await page
    .locator("#documents li", { hasText: name })
    .last()
    .filter({ hasNotText: /Reading.*…/ })
    .waitFor();
}

/** Holds the page's requests to `url` until the function that it returns is called. */
export async function hold(page, url) {
  let release;
  const released = new Promise((resume) => {
    release = resume;
  });
  await page.route(url, (route) => released.then(() => route.continue()));
  return release;
}

export async function enterKey(page, key) {
  await page.getByRole("textbox", { name: "API key" }).fill(key);
  await button(page, "Use this key").click();
}

/** `options` maps the labels of fields to their values. */
export async function beginAsking(page, question, options = {}) {
  if (!(await page.getByLabel("Most quotes").isVisible())) await page.getByText("Options").click();
  for (const [label, value] of Object.entries({ "Most quotes": 1, ...options })) {
    const field = page.locator("#options").getByLabel(label);
    if (typeof value === "number") await field.fill(`${value}`);
    else await (value === true ? field.check() : field.selectOption(value));
  }
  await page.getByLabel("Question").fill(question);
  await button(page, "Ask").click();
}

/** Returns the status that the page ends with. */
export async function ask(page, question, options) {
  await beginAsking(page, question, options);
  return ending(page);
}

export async function ending(page) {
  await page.locator("#verdict:is(.good, .warn, .bad)").waitFor();
  return page.locator("#status").textContent();
}

export async function copied(page) {
  await button(page, "Copy with citations").click();
  await button(page, "Copied").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

export async function check(page, quotes) {
  await tab(page, "Check quotes").click();
  await page.getByLabel("Quotes to check").fill(quotes.join("\n"));
  await button(page, "Check").click();
  await page.locator("#check-summary:not(:empty), #check-problem:not(:empty)").waitFor();
}

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run());
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
    [],
  );
}

/** Asserts that the current highlight holds `quote`, comes right after `preceding`, and is on the screen. */
export async function assertHighlighted(page, preceding, quote) {
  const seen = () => {
    const marks = [...document.querySelectorAll("#text mark.current")];
    if (marks.length === 0) return null;
    const range = new Range();
    range.setStart(document.querySelector("#text"), 0);
    range.setEndBefore(marks[0]);
    const { x, y } = marks[0].getClientRects()[0];
    const before = range.toString();
    return {
      quote: marks.map((mark) => mark.textContent).join(""),
      after: [before.length, before.slice(-50)],
      isInSight: document.elementFromPoint(x + 1, y + 8) === marks[0],
    };
  };
  const after = [preceding.length, preceding.slice(-50)];
  await eventually(() => page.evaluate(seen), { quote, after, isInSight: true });
}
