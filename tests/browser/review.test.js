// A folder and a checklist become a batch, whose answers are confirmed and corrected.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { SAYS } from "./support/model.js";
import {
  assertAccessible,
  assertHighlighted,
  BEFORE_RENT,
  button,
  eventually,
  LEASE,
  pageTest,
  RENT,
  tab,
  texts,
} from "./support/page.js";

const root = mkdtempSync(join(tmpdir(), "ear-folders-"));
after(() => rmSync(root, { recursive: true }));

function folderOf(name, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(join(root, name, path, ".."), { recursive: true });
    writeFileSync(join(root, name, path), content);
  }
  return join(root, name);
}

async function pick(page, name, files) {
  const chooser = page.waitForEvent("filechooser");
  await button(page, name).click();
  await (await chooser).setFiles(files);
}

pageTest("a folder's files are added once, and one that cannot be read is named", {}, async (page, server) => {
  const files = { "a.txt": LEASE, "2024/<b>.txt": "An annex.", "broken.pdf": "%PDF-1.4 no", ".hidden": "No." };
  await tab(page, "Review a folder").click();
  await pick(page, "Add a folder", folderOf("租约 #1", files));
  await eventually(() => texts(page, "#collection option"), ["租约 #1 (2 documents)"]);
  assert.deepEqual(await texts(page, "#folder-progress"), ["租约 #1: 2 added, 0 replaced, 0 unchanged, 1 not read."]);
  assert.match((await texts(page, "#folder-failures"))[0], /^broken\.pdf: \w/);

  // Dropped, this time, on another tab.
  await tab(page, "Ask").click();
  const data = { items: [], files: [folderOf("租约 #1", { "a.txt": "Changed." })], dragOperationsMask: 1 };
  const browser = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"])
    await browser.send("Input.dispatchDragEvent", { type, x: 200, y: 200, data });
  await eventually(() => texts(page, "#folder-progress"), ["租约 #1: 0 added, 1 replaced, 1 unchanged, 1 not read."]);
  const { data: documents } = await server.get(`/v1/documents?collection=${encodeURIComponent("租约 #1")}`);
  assert.deepEqual(documents.map(({ title }) => title).sort(), ["2024/<b>.txt", "a.txt"]);
});

pageTest("a batch's results open on their source, and are confirmed, corrected and saved", {}, async (page, server) => {
  await tab(page, "Review a folder").click();
  await pick(page, "Add a folder", folderOf("leases", { "a.txt": LEASE, "b.txt": `Other. ${RENT}` }));
  const table = 'Checklist\r\nQuestion,Answer type\r\n"When is rent due; if ever?",text\r\n';
  await pick(page, "Load a file", { name: "list.csv", mimeType: "text/csv", buffer: Buffer.from(table) });
  const checklist = page.getByRole("textbox", { name: "Checklist" });
  await eventually(() => checklist.inputValue(), 'question;answer_type\n"When is rent due; if ever?";text');
  await eventually(() => texts(page, "#collection option"), ["leases (2 documents)"]);
  await button(page, "Start").click();
  await eventually(
    () => texts(page, "#batch-status, #results-count"),
    ["Completed · 2 of 2 answers", "2 of 2 results"],
  );
  await assertAccessible(page);

  await page.getByLabel("File name has").fill("A.TXT");
  await page.locator("#results button").click();
  await page.locator("#evidence li", { hasText: RENT }).getByRole("button").first().click();
  await assertHighlighted(page, BEFORE_RENT, RENT);
  await button(page, "Yes, confirm").click();
  await eventually(() => texts(page, "#feedback-text"), ["Confirmed"]);
  await button(page, "No, fix it").click();
  await page.getByLabel("The right answer").fill("=Monthly");
  await page.getByLabel("Quotes that show it").fill("Rent is never due.");
  await button(page, "Save").click();
  await eventually(() => texts(page, "#correction-problem"), ["Quote 1 is not in the answer's documents."]);
  await assertAccessible(page);
  await page.getByLabel("Quotes that show it").fill(RENT);
  await button(page, "Save").click();
  await eventually(() => texts(page, "#feedback-text"), ["Corrected: =Monthly"]);

  await tab(page, "Review a folder").click();
  await page.reload();
  await page.getByLabel("File name has").fill("");
  const said = `Quotes verified · ${SAYS.answer}`;
  await eventually(() => texts(page, "#results .small"), [said, `Corrected: =Monthly · ${said}`]);
  const download = page.waitForEvent("download");
  await button(page, "Download CSV").click();
  assert.match(readFileSync(await (await download).path(), "utf8"), /"a\.txt",.*,"'=Monthly","corrected"/);
  assert.deepEqual((await server.get("/v1/answers")).data, []);
});

pageTest("unsure results come first, and can be listed alone", { checker: true }, async (page, server) => {
  const documents = [{ title: "lease", text: RENT }];
  const questions = [0, 1].map((least) => ({ question: `When is rent due? (${least})`, min_support: least }));
  await server.post("/v1/batches", { documents, questions });
  await tab(page, "Review a folder").click();
  await page.locator("#batches .entry").click();
  const names = ["lease: When is rent due? (1)", "lease: When is rent due? (0)"];
  await eventually(() => texts(page, "#results bdi"), names);
  await page.getByRole("combobox", { name: "Show" }).selectOption("Unsure or failed");
  assert.deepEqual(await texts(page, "#results .small"), ["Unsure"]);
});
