// The dialog of documents that the server already has.

/** @import { DocumentInfo } from "./types.js" */

import { forgetChecked } from "./checking.js";
import { choose, unchoose } from "./documents.js";
import { entry, find } from "./dom.js";
import { listAnswers } from "./history.js";
import { showPaged } from "./paged.js";
import { forgetReply } from "./reply.js";
import { UNTITLED } from "./titles.js";
import { dotted, sizeOf, when } from "./words.js";

const dialog = find("dialog", "stored-dialog");
const name = (/** @type {DocumentInfo} */ info) => info.title ?? UNTITLED;

find("button", "stored-close").addEventListener("click", () => dialog.close());
find("button", "add-stored").addEventListener("click", () => {
  showPaged(find("div", "stored"), {
    path: "v1/documents",
    whenEmpty: "No documents are stored.",
    name,
    entry: (info) =>
      entry(name(info), dotted(sizeOf(info), when(info.created_at), info.index === "pending" && "indexing"), () => {
        choose(info);
        dialog.close();
      }),
    consequence: "Every answer that read it is deleted too.",
    onDeleted: (id) => {
      unchoose(id);
      forgetReply(id);
      forgetChecked();
      listAnswers();
    },
  });
  dialog.showModal();
});
