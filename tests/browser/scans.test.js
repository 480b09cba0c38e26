// Scans, read by the real Tesseract, and quotes on the pictures of their pages.

import assert from "node:assert/strict";
import { addFile, ask, assertAccessible, button, eventually, pageTest, RENT, texts } from "./support/page.js";
import { scannedPdf } from "./support/pdf.js";

const [WIDTH, HEIGHT, LINE] = [1700, 2200, 90];
const CONTRACT = ["Lease of the flat.", "The deposit is 1,800 euros.", RENT, "Pets are not allowed."];

/** A JPEG of a page whose lines have their baselines at 400, 400 + LINE and so on. */
async function photograph(page, lines) {
  const draw = ([lines, width, height, step]) => {
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white", font: "40px sans-serif" });
    pen.fillRect(0, 0, width, height);
    pen.fillStyle = "black";
    for (const [at, line] of lines.entries()) pen.fillText(line, 200, 400 + step * at);
    return canvas.toDataURL("image/jpeg").split(",")[1];
  };
  return Buffer.from(await page.evaluate(draw, [lines, WIDTH, HEIGHT, LINE]), "base64");
}

pageTest("a quote from a scanned contract is highlighted on its line of the scan", {}, async (page) => {
  const scans = [await photograph(page, ["This is the cover of the contract."]), await photograph(page, CONTRACT)];
  await addFile(page, "scan.pdf", scannedPdf(scans, WIDTH, HEIGHT));
  await ask(page, "When?");
  await page.getByRole("button", { name: /Rent is due.*scan\.pdf · page 2 · read by OCR, \d+% sure/ }).click();
  const [sheet, mark] = [page.getByRole("img", { name: "Page 2" }), page.locator("#pages mark")];
  await mark.waitFor();
  const [outer, inner] = [await sheet.boundingBox(), await mark.boundingBox()];
  const [top, bottom] = [inner.y, inner.y + inner.height].map((y) => ((y - outer.y) / outer.height) * HEIGHT);
  const baseline = 400 + LINE * CONTRACT.indexOf(RENT);
  // Whatever the machine's font, it covers the small letters of its own line, and no letter of another.
  assert.ok(top > baseline - LINE + 15 && top < baseline - 20, `${top}`);
  assert.ok(bottom > baseline && bottom < baseline + LINE - 40, `${bottom}`);
  assert.ok(Math.abs(((inner.x - outer.x) / outer.width) * WIDTH - 200) < 15);
  const hasInk = (canvas, share) =>
    canvas
      .getContext("2d")
      .getImageData(0, share * canvas.height, canvas.width, 1)
      .data.some((level) => level < 99);
  assert.ok(await sheet.evaluate(hasInk, (baseline - 10) / HEIGHT));
  await assertAccessible(page);

  await button(page, "Hide the page").click();
  await eventually(() => texts(page, "#pages mark"), []);
});

pageTest("a long scan shows its progress, and Remove stops it", {}, async (page, server) => {
  const scan = scannedPdf(Array(60).fill(await photograph(page, CONTRACT)), WIDTH, HEIGHT);
  await page.locator("#files").setInputFiles({ name: "long.pdf", mimeType: "application/pdf", buffer: scan });
  await page.getByText(/Reading scanned page \d+ of 60/).waitFor();
  const stopped = page.waitForEvent("requestfailed");
  await button(page, "Remove long.pdf").click();
  await stopped;
  await addFile(page, "next.txt", RENT);
  const titles = (await server.get("/v1/documents")).data.map(({ title }) => title);
  assert.deepEqual(titles, ["next.txt"]);
});
