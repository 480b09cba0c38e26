// A checkpoint whose next token depends only on the last one, so that the real engine, decoder and
// verifier give a known reply. Its layers are zero, its embedding is the identity, and its head is the script.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** What it writes. The markup must come out as text. */
export const SAYS = {
  analysis: "It asks <img src=x onerror=alert(1)> when.",
  query: " rent &amp; due",
  falseQuote: "Nothing is owed <b>ever</b>.",
  reasoning: "The quote names <script>alert(2)</script> the day.",
  answer: "On the <i>first</i> day.",
};

const STAGES = ["analysis", "evidence", "quote", "reasoning", "answer"];
const CLOSING = STAGES.map((stage) => `</${stage}>`);
const CONTROLS = ["<|im_start|>", "<|im_end|>", ...STAGES.map((stage) => `<${stage}>`), ...CLOSING];
const TEMPLATE =
  "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";
const WIDTH = 288;
const HEAD = 16;
const INNER = 32;

/** Each byte's character in a byte-level vocabulary. */
function byteCharacters() {
  const isPrintable = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  let spare = 256;
  return Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isPrintable(byte) ? byte : spare++));
}

/**
 * Constrained, it quotes sentences, first those that begin with R; free, it types a false quote.
 * Unless `quotes`, it closes the evidence at once.
 */
export function writeModel(folder, { quotes }) {
  const bytes = byteCharacters();
  const spell = (text) => [...Buffer.from(text)].map((byte) => bytes[byte]).join("");
  const pieces = [...bytes, ...Object.values(SAYS).map(spell)];
  const tokens = [...pieces, ...CONTROLS];
  const id = (text) => tokens.indexOf(spell(text));

  const head = new Float32Array(WIDTH * WIDTH);
  for (const tag of CLOSING) head.fill(1, id(tag) * WIDTH, (id(tag) + 1) * WIDTH);
  const script = [
    ["<analysis>", SAYS.analysis],
    ["\n", quotes ? "<quote>" : "</evidence>"],
    [":", SAYS.query],
    [SAYS.query, "\n"],
    ["<quote>", "R"],
    ["<quote>", SAYS.falseQuote],
    ["<reasoning>", SAYS.reasoning],
    ["<answer>", SAYS.answer],
  ];
  for (const [rank, [last, next]] of script.entries()) head[id(next) * WIDTH + id(last)] = 2 + rank;

  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };
  const plain = { single_word: false, lstrip: false, rstrip: false, normalized: false };
  const files = {
    "config.json": {
      model_type: "llama",
      hidden_size: WIDTH,
      vocab_size: WIDTH,
      intermediate_size: INNER,
      num_hidden_layers: 1,
      num_attention_heads: 2,
      num_key_value_heads: 2,
      head_dim: HEAD,
      hidden_act: "silu",
      max_position_embeddings: 1 << 20,
      rms_norm_eps: 1e-6,
      rope_theta: 1e4,
      tie_word_embeddings: false,
    },
    "tokenizer.json": {
      version: "1.0",
      added_tokens: CONTROLS.map((content) => ({ ...plain, id: id(content), content, special: content[1] === "|" })),
      pre_tokenizer: byteLevel,
      decoder: byteLevel,
      model: { type: "BPE", vocab: Object.fromEntries(pieces.map((piece, index) => [piece, index])), merges: [] },
    },
    "tokenizer_config.json": { eos_token: "<|im_end|>", chat_template: TEMPLATE },
  };
  mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(content));
  writeFileSync(join(folder, "model.safetensors"), safetensors(tensors(head)));
}

function tensors(head) {
  const zeros = (name, rows, columns) => [`model.layers.0.${name}`, [rows, columns], new Float32Array(rows * columns)];
  const ones = (name) => [name, [WIDTH], new Float32Array(WIDTH).fill(1)];
  return [
    ["model.embed_tokens", [WIDTH, WIDTH], head.map((_, at) => Number(at % (WIDTH + 1) === 0))],
    ["lm_head", [WIDTH, WIDTH], head],
    ...["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"].map((name) => ones(`model.${name}`)),
    ...["q", "k", "v"].map((name) => zeros(`self_attn.${name}_proj`, 2 * HEAD, WIDTH)),
    zeros("self_attn.o_proj", WIDTH, 2 * HEAD),
    ...["gate", "up"].map((name) => zeros(`mlp.${name}_proj`, INNER, WIDTH)),
    zeros("mlp.down_proj", WIDTH, INNER),
  ];
}

function safetensors(all) {
  const header = {};
  let end = 0;
  for (const [name, shape, values] of all) {
    header[`${name}.weight`] = { dtype: "F32", shape, data_offsets: [end, end + values.byteLength] };
    end += values.byteLength;
  }
  const text = JSON.stringify(header);
  const json = Buffer.from(text.padEnd(Math.ceil(text.length / 8) * 8));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(json.length);
  return Buffer.concat([length, json, ...all.map(([, , values]) => Buffer.from(values.buffer))]);
}
