// The dialog of documents that the server already has.

/** @import { DocumentInfo } from "./types.js" */

import { answersLostWith } from "./api.js";
import { choose, tell, unchoose } from "./documents.js";
import { entry, find, make } from "./dom.js";
import { listAnswers } from "./history.js";
import { openDialog } from "./navigation.js";
import { reopenWithout } from "./opening.js";
import { showPaged } from "./paged.js";
import { forgetTitle, rememberTitles, titled, titleOf } from "./titles.js";
import { openDocument } from "./viewer.js";
import { count, dotted, sizeOf, when } from "./words.js";

const dialog = find("dialog", "stored-dialog");

/** @param {DocumentInfo} info */
function documentEntry(info) {
  const particulars = dotted(
    sizeOf(info),
    info.encoding,
    when(info.created_at),
    info.index === "pending" && "indexing",
  );
  return entry(titled(make("bdi"), info.id), particulars, () => {
    tell("");
    choose(info);
    openDocument(info.id);
    dialog.close();
  });
}

/** @param {DocumentInfo} info */
async function consequence({ id }) {
  const answers = await answersLostWith(id);
  if (answers === 0) return "No answer is deleted with it.";
  return `${count(answers, "answer")} that may hold its text ${answers === 1 ? "is" : "are"} deleted with it.`;
}

find("button", "stored-close").addEventListener("click", () => dialog.close());
find("button", "add-stored").addEventListener("click", () => {
  showPaged(find("div", "stored"), {
    path: "v1/documents",
    whenEmpty: "No documents are stored.",
    onLoaded: rememberTitles,
    name: ({ id }) => titleOf(id),
    entry: documentEntry,
    consequence,
    onDeleted: ({ id }) => {
      unchoose(id);
      forgetTitle(id);
      reopenWithout(id);
      listAnswers();
    },
  });
  openDialog(dialog);
});
