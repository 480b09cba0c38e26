// Names the question that the open reply follows up, and leads back to its answer.

/** @import { Answer } from "./types.js" */

import { isGone, json } from "./api.js";
import { find, make } from "./dom.js";
import { openAnswer } from "./opening.js";
import { onReplyChange, previousId } from "./reply.js";

const line = find("p", "previous");

/** @type {string | undefined} */
let shown;

async function showPrevious() {
  const id = previousId();
  if (id === shown) return;
  shown = id;
  if (!id) return line.replaceChildren();
  const link = make("button", { type: "button", className: "quiet", dir: "auto" }, "an earlier answer");
  link.addEventListener("click", () => {
    openAnswer(id);
    find("button", "ask-tab").focus();
  });
  line.replaceChildren("Follow-up to ", link);
  try {
    /** @type {Answer} */
    const { question } = await json(`v1/answers/${id}`);
    link.textContent = question;
  } catch (error) {
    // Any other failure shows when the link is used.
    if (isGone(error)) link.replaceWith("an answer that has been deleted");
  }
}

onReplyChange(showPrevious);
