#!/usr/bin/env python3
"""Checks a GPU machine: parity with its CPU, speed beside a peer, and an answer and a training step on a long document.

It needs the two binaries of `scripts/build-cuda.sh`, PyTorch and transformers 5, but no network. The peer is vLLM if
that can be imported, else PyTorch. A step that fails does not stop the others, and speed fails none.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers.utils.logging import disable_progress_bar

from gpu import random_model
from gpu.comparison import compare
from gpu.workload import FACT, QUESTION, ROOM, Workload, log_of, sized
from soak.servers import Unmet, require

# The most that the mean loss may differ from the CPU's in f32, in nats a token.
TOLERANCES = {"f32": 1e-3, "bf16": 5e-2, "bf16 --kv-precision int8": 5e-2}
ENGINES = ["native", "mistralrs"]
STEPS = ["parity", "speed", "answer", "small-card", "training"]
# What the smallest cards of 24 GB have free, with room for CUDA itself.
SMALL_CARD_BYTES = 22_400 << 20


def run(program: Path, *arguments: object, on_gpu: bool = True) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "EAR_LOG_FORMAT": "json"} | ({} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""})
    done = subprocess.run([program, *map(str, arguments)], env=environment, capture_output=True, text=True)
    require(done.returncode == 0, f"{program.name} {arguments[0]}: {done.stderr[-2000:]}")
    return done


def parity(trainer: Path, model: str, folder: Path) -> Iterator[str]:
    text = folder / "log.txt"
    text.write_text(log_of(20))

    def score(precision: str, on_gpu: bool) -> Any:
        flags = ("--model", model, "--adapter", "none", "--json", "--precision", *precision.split())
        return json.loads(run(trainer, "perplexity", text, *flags, on_gpu=on_gpu).stdout)

    expected = score("f32", on_gpu=False)
    for precision, tolerance in TOLERANCES.items():
        found = score(precision, on_gpu=True)
        require(abs(found["nll"] - expected["nll"]) < tolerance, f"{precision}: {found} against {expected}")
        yield f"{precision}: {found['nll']:.5f} nats against the CPU's {expected['nll']:.5f}"


def answer(server: Path, engine: str, work: Workload, folder: Path) -> Iterator[str]:
    text = folder / "log.txt"
    text.write_text(work.document)
    model = ("--model", work.model, "--adapter", "none", "--embedder", "none", "--picker", "none", "--checker", "none")
    flags = ("--engine", engine, "--max-context", work.context, "--reading", "whole", "--max-tokens", 200, "--json")
    reply = json.loads(run(server, "ask", text, "--question", QUESTION, *model, *flags).stdout)
    require(reply["reading"]["tokens_read"] >= work.tokens, f"it read {reply['reading']}")
    for quote in reply["evidence"]:
        require(work.document[quote["location"]["start"] : quote["location"]["end"]] == quote["text"], f"{quote}")
    yield f"{reply['status']}, {reply['answer'][:60]!r}, {reply['usage']}, {reply['timings']}"


def small_card(server: Path, tokens: int, folder: Path) -> Iterator[str]:
    """The default model's shape and the default engine, while this process holds the rest of the GPU's memory."""
    require(torch.cuda.is_available(), "PyTorch finds no GPU")
    random_model.write(folder / "qwen", random_model.QWEN3)
    work = sized(str(folder / "qwen"), tokens, may_stretch=False)
    ballast = torch.empty(max(0, torch.cuda.mem_get_info()[0] - SMALL_CARD_BYTES), dtype=torch.uint8, device="cuda")
    yield f"RANDOM weights of Qwen3-4B's shape, {work}, {torch.cuda.mem_get_info()[0] >> 20} MiB free"
    try:
        yield from answer(server, "auto", work, folder)
    finally:
        del ballast
        torch.cuda.empty_cache()


def training(trainer: Path, work: Workload, folder: Path) -> Iterator[str]:
    data, recipe = folder / "data.jsonl", folder / "recipe.toml"
    example = {"question": QUESTION, "document": work.document, "answer": "1,800 euros", "evidence": FACT}
    data.write_text(json.dumps(example))
    yarn = f"yarn = {work.yarn['factor']}\n" if work.yarn else ""
    recipe.write_text(
        f"model = {json.dumps(work.model)}\n{yarn}data.log.source = {json.dumps(str(data))}\n"
        "sft = { steps = 1, batch = 1, mix = { log = 1 } }\nmemory.activation_mib = 0\n"
    )
    log = run(trainer, "run", recipe, "--out", folder / "run").stderr
    require(" on fused" in log or " on plain" in log, "this build found no GPU")
    step = json.loads((folder / "run/metrics.jsonl").read_text())
    require(step["gradient_norm"] > 0, f"{step}")
    yield f"{step}"


def results(step: str, engine: str, options: argparse.Namespace, folder: Path) -> Iterator[str]:
    trainer, server = options.binaries / "ear-trainer", options.binaries / "ear-server"
    if step == "parity":
        yield from parity(trainer, options.model, folder)
        return
    if step == "small-card":
        yield from small_card(server, options.tokens, folder)
        return
    may_stretch = engine == "native"
    work = sized(options.model, options.tokens, may_stretch)
    limit = "the longest that it takes" + ("" if may_stretch else " without rope scaling")
    yield f"{work}, {limit}" if work.context < options.tokens + ROOM else f"{work}"
    if step == "training":
        yield from training(trainer, work, folder)
    else:
        yield from (compare if step == "speed" else answer)(server, engine, work, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binaries", type=Path, default=Path("target/release"), help="their folder")
    parser.add_argument("--model", help="a folder or a hub name (default: random weights of SmolLM3-3B's shape)")
    parser.add_argument("--tokens", type=int, default=131_072, help="of the document, if the model's context allows")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="for speed and answer")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    options, started, failed = parser.parse_args(), time.monotonic(), []
    disable_progress_bar()

    def say(label: str, line: str) -> None:
        print(f"{time.monotonic() - started:4.0f} s, {label}: {line}", flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        say("model", options.model or "RANDOM weights of SmolLM3-3B's shape, and a token a byte; answers mean nothing")
        if not options.model:
            random_model.write(folder / "model", random_model.SMOLLM3)
            options.model = str(folder / "model")
        for step in options.steps:
            for engine in options.engines if step in ("speed", "answer") else ["native"]:
                try:
                    for line in results(step, engine, options, folder):
                        say(f"{step}, {engine}", line)
                except (Unmet, SystemExit, OSError) as failure:
                    say(f"{step}, {engine}", f"FAILED: {failure}")
                    failed.append(f"{step} ({engine})")
    if failed:
        raise SystemExit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
