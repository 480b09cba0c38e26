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
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import torch
from transformers.utils.logging import disable_progress_bar

from gpu import random_model
from gpu.comparison import compare
from gpu.workload import QUESTION, ROOM, Workload, log_of, sized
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
    work = sized(random_model.written(folder, "Qwen3-4B"), tokens, may_stretch=False)
    ballast = torch.empty(max(0, free_bytes() - SMALL_CARD_BYTES), dtype=torch.uint8, device="cuda")
    yield f"RANDOM weights of Qwen3-4B's shape, {work}, {free_bytes() >> 20} MiB free"
    try:
        yield from answer(server, "auto", work, folder)
    finally:
        del ballast
        torch.cuda.empty_cache()


def training(trainer: Path, tokens: int, folder: Path) -> Iterator[str]:
    """One step of each stage of the recipe `qwen3-4b`, on its generated data at full length."""
    settings = {
        "model": random_model.written(folder, "Qwen3-4B"),
        "embedder": "none",
        "picker": "none",
        "sft.steps": 1,
        # Random replies all fail alike, and so have no backward pass. This stage makes one at full length.
        "sft.mix": "{tables_long=1}",
        "sft.batch": 1,
        "judge.warm_up_steps": 1,
        "rl.steps": 1,
        "rl.batch": 1,
        "rl.mini_batch": 1,
        "rl.mix": "{tables_long=1}",
        "data.tables_long.tokens": [tokens, tokens],
        "data.held_back": '{source="records", count=2}',
        "validation.data": '["held_back"]',
        "validation.judge_groups": 0,
    }
    recipe = ["run", "qwen3-4b", *(f"--set={key}={value}" for key, value in settings.items())]
    planned = run(trainer, *recipe, "--dry-run")
    yield from (line for line in (planned.stdout + planned.stderr).splitlines() if "GiB" in line or " fit" in line)
    with ThreadPoolExecutor(1) as thread:
        free = least = free_bytes()
        running = thread.submit(run, trainer, *recipe, "--out", folder / "run")
        while not wait([running], timeout=0.1).done:
            least = min(least, free_bytes())
    done = running.result()
    require(" on fused" in done.stderr, "this build found no GPU")
    steps = [json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()]
    yield from map(str, steps)
    yield f"RANDOM weights of Qwen3-4B's shape, at most {(free - least) / 2**30:.1f} GiB of the GPU\n{done.stdout}"
    require(steps[0]["gradient_norm"] > 0, "the supervised step changed nothing")
    require((folder / "run/comparison.json").exists(), "the trained model was not scored")


def free_bytes() -> int:
    require(torch.cuda.is_available(), "PyTorch finds no GPU")
    return int(torch.cuda.mem_get_info()[0])


def results(step: str, engine: str, options: argparse.Namespace, folder: Path) -> Iterator[str]:
    trainer, server = options.binaries / "ear-trainer", options.binaries / "ear-server"
    if step == "small-card":
        yield from small_card(server, options.tokens, folder)
        return
    if step == "training":
        yield from training(trainer, options.tokens, folder)
        return
    model = options.model
    if model in random_model.SHAPES:
        yield f"RANDOM weights of {model}'s shape; answers mean nothing"
        model = random_model.written(folder, model)
    if step == "parity":
        yield from parity(trainer, model, folder)
        return
    may_stretch = engine == "native"
    work = sized(model, options.tokens, may_stretch)
    limit = "the longest that it takes" + ("" if may_stretch else " without rope scaling")
    yield f"{work}, {limit}" if work.context < options.tokens + ROOM else f"{work}"
    yield from (compare if step == "speed" else answer)(server, engine, work, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binaries", type=Path, default=Path("target/release"), help="their folder")
    parser.add_argument(
        "--model",
        default="SmolLM3-3B",
        help="a folder or a hub name; SmolLM3-3B or Qwen3-4B alone is random weights of that shape",
    )
    parser.add_argument("--tokens", type=int, default=131_072, help="of the document, if the model's context allows")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="for speed and answer")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    options, started, failed = parser.parse_args(), time.monotonic(), []
    disable_progress_bar()

    def say(label: str, line: str) -> None:
        print(f"{time.monotonic() - started:4.0f} s, {label}: {line}", flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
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
