// What the page leaves on the server, how it names it, and what deleting takes along.

import assert from "node:assert/strict";
import {
  addFile,
  ask,
  button,
  check,
  ending,
  eventually,
  hold,
  LEASE,
  pageTest,
  RENT,
  tab,
  texts,
} from "./support/page.js";

const MENU = Buffer.from("The café is open, and the crème brûlée is good.", "latin1");

const stored = async (server, field) => (await server.get("/v1/documents")).data.map((info) => info[field]);

/** Returns what the confirmation said. */
async function confirmDeleting(page, name, choice) {
  const said = page.waitForEvent("dialog").then((dialog) => dialog[choice]().then(() => dialog.message()));
  await button(page, `Delete ${name}`).click();
  return said;
}

pageTest("Remove during reading takes the file back, unless it was stored before", {}, async (page, server) => {
  await addFile(page, "old.txt", LEASE);
  await button(page, "Remove old.txt").click();
  for (const name of ["old.txt", "new.txt"]) {
    const release = await hold(page, "**/v1/documents");
    const sent = page.waitForRequest("**/v1/documents");
    await page.locator("#files").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(LEASE) });
    await sent;
    await button(page, `Remove ${name}`).click();
    release();
    assert.equal((await (await sent).response()).status(), 202);
  }
  // Uploads go in turn, so the others are settled after this one.
  await addFile(page, "last.txt", LEASE);
  assert.deepEqual(await stored(server, "title"), ["last.txt", "old.txt"]);
  assert.deepEqual(await texts(page, "#documents bdi"), ["last.txt"]);
});

pageTest(
  "Read again replaces its own copy, but none that has answers or was there before",
  {},
  async (page, server) => {
    const readAs = async (encoding) => {
      await page.getByText("Name the encoding").click();
      await page.getByLabel("Encoding, such as").fill(encoding);
      await button(page, "Read again").click();
      await page.locator("#documents .entry", { hasText: encoding }).waitFor();
    };
    await addFile(page, "menu.txt", MENU);
    for (const encoding of ["windows-1251", "windows-1251", "windows-1250"]) await readAs(encoding);
    await eventually(() => stored(server, "encoding"), ["windows-1250"]);
    await eventually(() => texts(page, "#documents bdi"), ["menu.txt"]);

    const documents = (await stored(server, "id")).map((id) => ({ id }));
    await server.post("/v1/answers", { question: "Open?", documents });
    await readAs("KOI8-R");
    await page.getByText("stays under Stored, since it was asked about").waitFor();
    await button(page, /^Remove menu/).click();
    await addFile(page, "menu.txt", MENU);
    for (const encoding of ["KOI8-R", "IBM866"]) await readAs(encoding);
    await addFile(page, "last.txt", LEASE);
    assert.deepEqual(await stored(server, "encoding"), ["UTF-8", "IBM866", "KOI8-R", "windows-1250"]);
    assert.equal((await server.get("/v1/answers")).data.length, 1);
  },
);

pageTest("documents of one name are told apart, the same way everywhere", {}, async (page) => {
  await addFile(page, "lease.txt", LEASE);
  await addFile(page, "lease.txt", "Cats are welcome.");
  const names = await texts(page, "#documents bdi");
  assert.equal(new Set(names).size, 2);
  for (const name of names) assert.match(name, /^lease\.txt \(\d{4}-\d\d-\d\d \d\d:\d\d/);
  await check(page, [RENT, "Cats are welcome."]);
  assert.deepEqual(await texts(page, "#checked bdi"), names);
  assert.deepEqual(await texts(page, "#viewer-title"), [names[0]]);
  await button(page, `Remove ${names[0]}`).click();
  await page.reload();
  await button(page, "Stored").click();
  await eventually(() => texts(page, "#stored bdi"), names.toReversed());
  assert.deepEqual(await texts(page, "#documents bdi"), [names[1]]);
});

pageTest("an error names a document by its title, and shows no id", {}, async (page, server) => {
  await addFile(page, "annex.txt", "An annex.");
  await addFile(page, "lease.txt", LEASE);
  await server.delete(`/v1/documents/${(await stored(server, "id"))[0]}`);
  const gone = ["“lease.txt” is no longer stored. Remove it, or add it again."];
  assert.equal(await ask(page, "When?"), "Failed");
  assert.deepEqual(await texts(page, "#meaning"), gone);
  await check(page, [RENT]);
  assert.deepEqual(await texts(page, "#check-problem"), gone);
  await page.goto(`${server.url}/#ans_${"0".repeat(32)}`);
  await page.getByText("There is no answer at this address").waitFor();
  await page.reload();
  await page.getByText("1 document left the list").waitFor();
  await eventually(() => texts(page, "#documents bdi"), ["annex.txt"]);
});

pageTest("deleting says how many answers go, and one that only listed the document stays", {}, async (page, server) => {
  const filler = "Some other matter is set down here.\n".repeat(200);
  await addFile(page, "zoo.txt", "Zebras graze.");
  await addFile(page, "lease.txt", filler + LEASE);
  await ask(page, "When is rent due?", { Reading: "select" });
  const [{ reading, document_ids: ids }] = (await server.get("/v1/answers")).data;
  assert.ok(
    reading.passages.every(({ document_id }) => document_id === ids[1]),
    "only the lease is read",
  );
  for (const question of ["Who?", "What?"])
    await server.post("/v1/answers", { question, documents: [{ id: ids[0] }], reading: "whole" });

  await button(page, "Stored").click();
  assert.match(await confirmDeleting(page, "lease.txt", "dismiss"), /^Delete “lease\.txt”\? 1 answer that/);
  assert.match(await confirmDeleting(page, "zoo.txt", "accept"), /^Delete “zoo\.txt”\? 2 answers that/);
  await button(page, "Close").click();
  await page.getByText("1 of its documents has been deleted since.").waitFor();

  await page.evaluate(() => sessionStorage.clear());
  await page.goto(server.url);
  await tab(page, "History").click();
  await eventually(() => texts(page, "#history bdi"), ["When is rent due?"]);
  await page.locator("#history .entry").click();
  assert.equal(await ending(page), "Quotes verified · partly read");
  assert.deepEqual(await texts(page, "#documents bdi, #evidence bdi"), ["lease.txt", "lease.txt"]);
  assert.doesNotMatch(await page.locator("main").innerText(), /null|undefined|documents\[|doc_/);
});

pageTest("text that goes with its answer leaves the list too", {}, async (page, server) => {
  const { id } = await server.post("/v1/answers", { question: "When?", documents: [{ text: LEASE }] });
  await page.goto(`${server.url}/#${id}`);
  await eventually(() => texts(page, "#documents bdi"), ["Untitled"]);
  await tab(page, "History").click();
  assert.match(await confirmDeleting(page, "When?", "accept"), /Text that was sent with this question alone goes/);
  await eventually(() => texts(page, "#documents li"), []);
});
