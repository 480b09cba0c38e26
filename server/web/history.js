// The list of earlier answers.

/** @import { Answer } from "./types.js" */

import { describe } from "./api.js";
import { chosenIds, unchoose } from "./documents.js";
import { entry, find } from "./dom.js";
import { openAnswer } from "./opening.js";
import { showPaged } from "./paged.js";
import { clearReply, shownAnswer } from "./reply.js";
import { goToTab, onTabShown } from "./tabs.js";
import { dotted, statusOf, when } from "./words.js";

/** @param {Answer} answer */
function answerEntry(answer) {
  const { name, tone } = statusOf(answer);
  const particulars = dotted(name, answer.previous && "follow-up", when(answer.created_at));
  const button = entry(answer.question, particulars, () => {
    goToTab("ask");
    openAnswer(answer.id);
    find("button", "ask-tab").focus();
  });
  if (tone) button.classList.add(tone);
  return button;
}

export function listAnswers() {
  showPaged(find("div", "history"), {
    path: "v1/answers",
    whenEmpty: "No answers are stored.",
    name: (/** @type {Answer} */ answer) => answer.question,
    entry: answerEntry,
    consequence: async () => "Uploaded documents stay. Text that was sent with this question alone goes with it.",
    onDeleted: async ({ id, document_ids: ids }) => {
      if (shownAnswer()?.id === id) clearReply();
      for (const own of chosenIds()) if (ids.includes(own) && !(await describe(own))) unchoose(own);
    },
  });
}

onTabShown("history", listAnswers);
