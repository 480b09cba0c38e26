// What the page uses of the API's replies. Only the type checker reads this file.

/**
 * @typedef {object} Place
 * @property {string} document_id
 * @property {number} utf16_start
 * @property {number} utf16_end
 * @property {number | null} page_start
 * @property {number | null} page_end
 * @property {PageBox[]} boxes
 * @property {string | null} label
 * @property {{confidence: number | null} | null} ocr
 */

/** @typedef {{page: number, left: number, top: number, right: number, bottom: number}} PageBox */

/**
 * @typedef {object} Evidence
 * @property {string} text
 * @property {"exact" | "normalized" | "not_found"} match
 * @property {number} occurrences
 * @property {Place | null} location
 * @property {Place[]} also_at
 * @property {{text: string, location: Place}[]} [context] The caption and header rows of a table's row.
 * @property {string} [label] The page's own, for a passage that nobody quoted. It stands in place of a number.
 */

/**
 * @typedef {object} Calculation
 * @property {string} expression
 * @property {string} result
 * @property {{value: string, evidence: number | null}[]} operands
 */

/**
 * @typedef {object} CheckedClaim
 * @property {string} text
 * @property {"supported" | "unsupported"} verdict
 * @property {number} support
 * @property {Evidence[]} evidence
 */

/**
 * @typedef {{action: "search", query: string, hits: {passage: Place}[]}
 *   | {action: "open", passage: Place}
 *   | {action: "quote", evidence_index: number}} Step
 */

/** @typedef {"thinking" | "analysis" | "evidence" | "reasoning" | "answer"} Stage */

/**
 * @typedef {object} Answer
 * @property {string} id
 * @property {string} created_at
 * @property {string} model
 * @property {"answered" | "unsupported" | "no_evidence" | "unverified" | "incomplete"
 *   | "queued" | "running" | "cancelled" | "failed"} status
 * @property {{detail: string}} [error]
 * @property {string} question
 * @property {string} [previous] The id of the answer that it follows up.
 * @property {(string | null)[]} document_ids Null for one that has been deleted.
 * @property {string} [thinking]
 * @property {string} analysis
 * @property {Step[]} [steps]
 * @property {Evidence[]} evidence
 * @property {string} reasoning
 * @property {string} answer
 * @property {number | null} support
 * @property {Calculation[]} calculations
 * @property {string} [attempt]
 * @property {Evidence[]} [nearest]
 * @property {{tokens_read: number, tokens_total: number, passages?: Place[]}} reading
 * @property {{total_ms: number}} timings
 * @property {string[]} warnings
 * @property {{correct: boolean, answer: string | null, evidence: Evidence[]}} [feedback]
 */

/**
 * @typedef {object} Batch
 * @property {string} id
 * @property {string} created_at
 * @property {"queued" | "running" | "completed" | "cancelled"} status
 * @property {string[]} questions
 * @property {number} done
 * @property {number} total
 * @property {number | null} seconds_left
 */

/** @typedef {{document_title: string | null, question_index: number, reply: Answer | null}} Result */

/**
 * @typedef {{name: "progress", data: {tokens_read: number, tokens_total: number}}
 *   | {name: "stage", data: {stage: Stage}}
 *   | {name: "delta", data: {stage: Stage, text: string}}
 *   | {name: "step", data: Step}
 *   | {name: "evidence", data: Evidence}} StreamEvent
 */

/**
 * @typedef {object} DocumentInfo
 * @property {string} id
 * @property {string} created_at
 * @property {string | null} title
 * @property {number} tokens
 * @property {number | null} pages
 * @property {string | null} [encoding]
 * @property {"pending" | "ready"} index
 * @property {{done: number, total: number | null}} index_progress
 * @property {string[]} warnings
 */

/**
 * Quotes to highlight. `passages` is what the model read, if that was not everything.
 * @typedef {{evidence: Evidence[], passages?: Place[]}} Findings
 */

export {};
