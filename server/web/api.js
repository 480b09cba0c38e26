// The server's routes. Paths are relative, so the page also works under a proxy's prefix.

/** @import { Answer, DocumentInfo, StreamEvent } from "./types.js" */

import { askForKey, keyHeader } from "./key.js";

export class Problem extends Error {
  /** @param {{code: string, detail: string}} problem */
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<Response>}
 */
export async function send(path, options) {
  const response = await fetch(path, { ...options, headers: { ...options?.headers, ...keyHeader() } }).catch(() => {
    throw new Problem({ code: "unreachable", detail: "the server cannot be reached" });
  });
  if (response.ok) return response;
  // A proxy's errors are not problems.
  const isProblem = response.headers.get("content-type") === "application/problem+json";
  const problem = new Problem(
    isProblem
      ? await response.json()
      : { code: "unknown", detail: `the server answered with status ${response.status}` },
  );
  if (problem.code === "unauthorized" && (await askForKey(problem))) return send(path, options);
  throw problem;
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function json(path, options) {
  return (await send(path, options)).json();
}

/**
 * @param {object} body
 * @returns {RequestInit}
 */
export function posting(body) {
  if (body instanceof FormData) return { method: "POST", body };
  return { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
}

/** @param {unknown} error */
export function isGone(error) {
  return error instanceof Problem && error.code === "not_found";
}

/**
 * @param {string} id
 * @returns {Promise<DocumentInfo | undefined>} Nothing if it is not stored.
 */
export function describe(id) {
  return json(`v1/documents/${id}`).catch((error) => {
    if (!isGone(error)) throw error;
  });
}

/**
 * @param {string} id
 * @returns {Promise<number>} How many answers deleting the document would delete.
 */
export async function answersLostWith(id) {
  return (await json(`v1/documents/${id}/deletion`)).answers;
}

/** @param {string} id */
export async function documentText(id) {
  const response = await send(`v1/documents/${id}/text`);
  // `response.text()` drops a leading U+FEFF, which would shift every offset.
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(await response.arrayBuffer());
}

/**
 * @param {string} id
 * @param {number} page From 1.
 * @param {string} [password]
 */
export async function pageImage(id, page, password) {
  // A header holds bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(password));
  const response = await send(`v1/documents/${id}/pages/${page}`, {
    headers: password ? { "x-document-password": bytes } : {},
  });
  return createImageBitmap(await response.blob());
}

/**
 * @param {object} body
 * @param {AbortSignal} signal
 * @param {(progress: {pages_done: number, pages_total: number}) => void} notify Of OCR.
 * @returns {Promise<DocumentInfo>}
 */
export async function storeDocument(body, signal, notify) {
  const options = posting(body);
  const headers = { ...options.headers, accept: "text/event-stream" };
  return ending(await send("v1/documents", { ...options, headers, signal }), ({ data }) => notify(data));
}

/**
 * Streams a reply.
 * @param {object} request
 * @param {AbortSignal} signal
 * @param {(event: StreamEvent) => void} notify
 * @returns {Promise<Answer>}
 */
export async function answer(request, signal, notify) {
  const response = await send("v1/answers", { ...posting({ ...request, stream: true }), signal });
  return ending(response, (event) => notify(/** @type {StreamEvent} */ (event)));
}

/**
 * The data of a stream's `done`. Only that counts as an end: a stream that merely stops is a problem.
 * @param {Response} response
 * @param {(event: {name: string | undefined, data: ReturnType<typeof JSON.parse>}) => void} notify
 */
async function ending(response, notify) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const part = await reader?.read().catch(() => undefined);
    if (!part || part.done)
      throw new Problem({ code: "broken", detail: "the connection broke before the reply ended" });
    const blocks = (rest + part.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      // Not `.`, which stops at the U+2028 that a quote may hold.
      const [, name, text] = /^event: (\w+)\ndata: ([^\n]*)$/.exec(block) ?? [];
      if (!text) continue;
      const data = JSON.parse(text);
      if (name === "done") return data;
      if (name === "error") throw new Problem(data);
      notify({ name, data });
    }
  }
}
