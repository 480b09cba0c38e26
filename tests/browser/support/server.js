// Starts and stops the binary: the one in `SERVER_BINARY`, or else cargo's release build.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { writeModel } from "./model.js";

function releaseBuild() {
  const metadata = JSON.parse(execFileSync("cargo", ["metadata", "--no-deps", "--format-version", "1"]));
  return join(metadata.target_directory, "release", "ear-server");
}

const binary = process.env.SERVER_BINARY ?? releaseBuild();

/** Returns once the server is ready, with a scripted model and an empty store. `checker` loads the real default. */
export async function startServer({ quotes = true, checker = false, flags = [] }) {
  const folder = mkdtempSync(join(tmpdir(), "ear-page-"));
  writeModel(join(folder, "model"), { quotes });
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("EAR_")));
  Object.assign(env, { EAR_EMBEDDER: "none", EAR_PICKER: "none" }, checker ? {} : { EAR_CHECKER: "none" });
  const all = ["--model", "./model", "--port", "0", "--log-format", "json", ...flags];
  const child = spawn(binary, all, { cwd: folder, env, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "close");
  const log = [];
  const logged = (message) => log.find((line) => line.includes(`"message":"${message}"`));
  await new Promise((resolve, reject) => {
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      if (logged("ready")) resolve();
    });
    exited.then(() => reject(new Error(`the server ended:\n${log.join("\n")}`)), reject);
  });
  const { url } = JSON.parse(logged("listening"));
  return {
    url,
    logged,
    keys: (...words) =>
      execFileSync(binary, ["keys", ...words], { cwd: folder, env, stdio: "pipe" })
        .toString()
        .trim(),
    get: async (path) => (await fetch(url + path)).json(),
    delete: (path) => fetch(url + path, { method: "DELETE" }),
    post: async (path, body) => {
      const headers = { "content-type": "application/json" };
      return (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).json();
    },
    stop: async () => {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
