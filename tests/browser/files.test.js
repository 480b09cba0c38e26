// Files that are not UTF-8 text: pages, passwords, encodings and their warnings.

import assert from "node:assert/strict";
import {
  addFile,
  ask,
  assertHighlighted,
  button,
  CLIPBOARD,
  check,
  copied,
  eventually,
  pageTest,
  RENT,
  texts,
} from "./support/page.js";
import { lockedPdf } from "./support/pdf.js";

pageTest("a locked PDF asks for its password, and a quote shows its page", CLIPBOARD, async (page, server) => {
  await addFile(page, "lease.pdf", lockedPdf(["This is the lease.", "", RENT, "Pets are not allowed."], "sesame"));
  await page.getByLabel("Password").fill("wrong");
  await button(page, "Unlock").click();
  await page.getByText("does not open the PDF").waitFor();
  await page.keyboard.type("sesame\n");
  await page.getByText("4 pages").waitFor();
  const [{ id, warnings }] = (await server.get("/v1/documents")).data;
  assert.ok(warnings.length > 0, "the blank page is a warning");
  assert.deepEqual(await texts(page, "#documents .warn"), warnings);

  await ask(page, "When?");
  await page.getByRole("button", { name: /Rent is due.*lease\.pdf · page 3/ }).click();
  const text = await (await fetch(`${server.url}/v1/documents/${id}/text`)).text();
  await assertHighlighted(page, text.slice(0, text.indexOf(RENT)), RENT);
  assert.deepEqual(await texts(page, "#place"), ["Quote 1 · page 3"]);
  assert.equal(await page.locator("mark.current").getAttribute("data-label"), "1 · page 3");
  assert.ok((await copied(page)).includes("(lease.pdf, page 3)"));

  await check(page, [`${RENT} Pets`]);
  await eventually(() => texts(page, "#place"), ["Quote 1 · pages 3–4"]);
});

pageTest("a guessed encoding is shown, and another can be named", {}, async (page) => {
  await addFile(page, "menu.txt", Buffer.from("The café is open, and the crème brûlée is good.", "latin1"));
  await page.getByRole("button", { name: /^menu\.txt.*windows-1252/ }).waitFor();
  await page.getByText("Name the encoding").click();
  await page.getByLabel("Encoding, such as").fill("no-such");
  await button(page, "Read again").click();
  await page.getByText("is not known").waitFor();
  await page.keyboard.type("windows-1251\n");
  await eventually(() => texts(page, "#text"), ["The cafй is open, and the crиme brыlйe is good."]);
  await eventually(() => texts(page, "#documents bdi"), ["menu.txt"]);
});

pageTest("a file's warnings are shown and copied with the answer", CLIPBOARD, async (page, server) => {
  await addFile(page, "lease.pdf", lockedPdf(["This is the lease.", "", RENT], ""));
  await ask(page, "When?");
  const [warning] = (await server.get("/v1/documents")).data[0].warnings;
  const shown = `“lease.pdf”: ${warning}`;
  const all = await page.locator("#warnings li:visible").allTextContents();
  assert.ok(all.includes(shown), all.join("\n"));
  assert.ok((await copied(page)).includes(`Warning: ${shown}`));
});

pageTest("the API's own page uploads a file with the form's other fields untouched", {}, async (page, server) => {
  await page.getByRole("link", { name: "API" }).click();
  const operation = page.locator("#operations-documents-create_document");
  await operation.locator(".opblock-summary-control").click();
  // "Try it out" is on from the start.
  await operation.getByLabel("Request content type").selectOption("multipart/form-data");
  const file = {
    name: "café.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("The café is open, and good.", "latin1"),
  };
  await operation.locator("input[type=file]").setInputFiles(file);
  const response = page.waitForResponse("**/v1/documents");
  await button(operation, "Execute").click();
  assert.equal((await response).status(), 201, await (await response).text());
  const [{ title, encoding }] = (await server.get("/v1/documents")).data;
  assert.deepEqual([title, encoding], ["café.txt", "windows-1252"]);
});
