#!/usr/bin/env python3
"""Times the default embedder and picker beside PyTorch, on the same texts and cores. Both sides tokenize.

PyTorch gets passages sorted by length, and its best of f32 and bf16 and of two batch sizes. It needs torch and
transformers, and `cargo build --release --bin bench-encoders`.
"""

import argparse
import json
import os
import random
import subprocess
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

ROOT = Path(__file__).parent.parent
EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PICKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# The embedder's window. Passages fit in it, so that neither side cuts or splits one.
LONGEST = 128
QUERY = "How is a quote checked against the document that it comes from?"
BATCHES = [8, 32]
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def make_passages(count: int, tokenizer: Any) -> list[str]:
    """Runs of 30 to 90 words of the manual."""
    words, chance = (ROOT / "docs/answers.md").read_text().split(), random.Random(1)
    passages: list[str] = []
    while len(passages) < count:
        start = chance.randrange(len(words) - 90)
        passage = " ".join(words[start : start + chance.randint(30, 90)])
        if len(tokenizer.encode(passage)) <= LONGEST:
            passages.append(passage)
    return sorted(passages, key=lambda passage: len(tokenizer.encode(passage)))


def forward(model: Any, tokenizer: Any, texts: list[str], is_pair: bool) -> Any:
    inputs = tokenizer(*([[QUERY] * len(texts)] if is_pair else []), texts, padding=True, return_tensors="pt")
    if is_pair:
        return model(**inputs).logits[:, 0].float()
    sums = (model(**inputs).last_hidden_state.float() * inputs["attention_mask"][..., None]).sum(1)
    return sums / sums.norm(dim=1, keepdim=True)


def timed(model: Any, tokenizer: Any, texts: list[str], is_pair: bool, rounds: int) -> tuple[float, Any]:
    """The least seconds, and the results."""
    best = float("inf")
    for size in BATCHES * rounds:
        start = time.perf_counter()
        parts = [forward(model, tokenizer, texts[at : at + size], is_pair) for at in range(0, len(texts), size)]
        best = min(best, time.perf_counter() - start)
    return best, torch.cat(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=ROOT / "target/release/bench-encoders")
    parser.add_argument("--passages", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    tokenizers = {name: AutoTokenizer.from_pretrained(name) for name in [EMBEDDER, PICKER]}
    passages = make_passages(options.passages, tokenizers[EMBEDDER])

    command = [options.binary, "--embedder", EMBEDDER, "--picker", PICKER, "--rounds", str(options.rounds)]
    texts = json.dumps({"query": QUERY, "passages": passages})
    environment = {**os.environ, "RAYON_NUM_THREADS": str(options.threads)}
    ours = json.loads(subprocess.check_output(command, input=texts, env=environment, text=True))

    tokens = sum(len(tokenizers[EMBEDDER].encode(passage)) for passage in passages) / len(passages)
    print(f"{len(passages)} passages of {tokens:.0f} tokens on average, {options.threads} threads")
    print("EAR loads the embedder in {embedder:.2f} s, and the picker in {picker:.2f} s".format(**ours["loading"]))
    print("\n| A second | EAR | PyTorch f32 | PyTorch bf16 | EAR to the better | Largest gap to f32 |")
    print("|---|---|---|---|---|---|")
    kinds = {EMBEDDER: AutoModel, PICKER: AutoModelForSequenceClassification}
    models = {name: [kinds[name].from_pretrained(name, dtype=dtype) for dtype in DTYPES.values()] for name in kinds}
    for work, name, inputs in [
        ("passages", EMBEDDER, passages),
        ("query", EMBEDDER, [QUERY]),
        ("pairs", PICKER, passages),
    ]:
        peers = [timed(model, tokenizers[name], inputs, name == PICKER, options.rounds) for model in models[name]]
        rates = [len(inputs) / seconds for seconds in [ours["seconds"][work], *(seconds for seconds, _ in peers)]]
        gap = (torch.tensor(ours["results"][work]) - peers[0][1]).abs().max()
        shown = " | ".join(f"{rate:.0f}" for rate in rates)
        print(f"| {work} | {shown} | {rates[0] / max(rates[1:]):.2f} | {gap:.4f} |")


if __name__ == "__main__":
    main()
