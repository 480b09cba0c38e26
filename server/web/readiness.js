// Waits for the server's model, and says in the header how that stands.

import { json, Problem } from "./api.js";
import { find } from "./dom.js";
import { dotted, explain } from "./words.js";

const POLL_MS = 1000;

async function waitForModel() {
  const line = find("p", "model");
  for (;;) {
    try {
      /** @type {{model: string, gpu: boolean, judge: boolean}} */
      const server = await json("readyz");
      line.className = "";
      line.textContent = dotted(server.model, server.gpu ? "GPU" : "CPU");
      // If a key is needed, this asks for it. Any other failure shows where it matters.
      json("v1/documents?limit=1").catch(() => {});
      return server;
    } catch (error) {
      line.className = error instanceof Problem && error.code === "model_loading" ? "warn" : "bad";
      // A screen reader would repeat it at every poll.
      if (line.textContent !== explain(error)) line.textContent = explain(error);
      await new Promise((resume) => setTimeout(resume, POLL_MS));
    }
  }
}

export const ready = waitForModel();
