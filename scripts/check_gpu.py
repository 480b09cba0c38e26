#!/usr/bin/env python3
"""Checks a GPU machine end to end: parity with its CPU, an answer on a long document, and a training step on it.

It needs the two binaries of `scripts/build-cuda.sh`.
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

FACT = "The deposit is 1,800 euros."
QUESTION = "How much is the deposit?"
# The most that the mean loss may differ from the CPU's in f32, in nats a token.
TOLERANCES = {"f32": 1e-3, "bf16": 5e-2}


def run(program: Path, *arguments: object, on_gpu: bool = True) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "EAR_LOG_FORMAT": "json"} | ({} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""})
    done = subprocess.run([program, *map(str, arguments)], env=environment, capture_output=True, text=True)
    require(done.returncode == 0, f"{program.name} {arguments[0]}: {done.stderr[-2000:]}")
    return done


def require(holds: bool, failure: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {failure}")


def log_of(days: int) -> str:
    lines = [f"On day {day:05} the meter read {day * 7919 % 9000 + 1000} units.\n" for day in range(days)]
    return "".join([*lines[: days // 2], FACT + "\n", *lines[days // 2 :]])


def checks(trainer: Path, server: Path, options: Any, folder: Path) -> Iterator[str]:
    model, text = ("--model", options.model, "--adapter", "none"), folder / "log.txt"

    def score(days: int, precision: str, on_gpu: bool) -> Any:
        text.write_text(log_of(days))
        scoring = run(trainer, "perplexity", text, *model, "--json", "--precision", precision, on_gpu=on_gpu)
        return json.loads(scoring.stdout)

    expected = score(20, "f32", on_gpu=False)
    for precision, tolerance in TOLERANCES.items():
        found = score(20, precision, on_gpu=True)
        require(abs(found["nll"] - expected["nll"]) < tolerance, f"{precision}: {found} against {expected}")
        yield f"parity in {precision}: {found['nll']:.5f} nats against the CPU's {expected['nll']:.5f}"

    tokens_a_day = (score(40, "bf16", on_gpu=True)["tokens"] - expected["tokens"]) / 20
    document = log_of(int(options.tokens / tokens_a_day) + 1)
    text.write_text(document)
    for engine in options.engines:
        flags = ("--engine", engine, "--reading", "whole", "--max-tokens", 200, "--json")
        asking = run(server, "ask", text, "--question", QUESTION, *model, *flags)
        reply = json.loads(asking.stdout)
        require(reply["reading"]["tokens_read"] >= options.tokens, f"it read {reply['reading']}")
        for quote in reply["evidence"]:
            require(document[quote["location"]["start"] : quote["location"]["end"]] == quote["text"], f"{quote}")
        yield f"{engine}: {reply['status']}, {reply['answer'][:60]!r}, {reply['usage']}, {reply['timings']}"

    data, recipe = folder / "data.jsonl", folder / "recipe.toml"
    data.write_text(json.dumps({"question": QUESTION, "document": document, "answer": "1,800 euros", "evidence": FACT}))
    recipe.write_text(
        f"model = {json.dumps(options.model)}\ndata.log.source = {json.dumps(str(data))}\n"
        "sft = { steps = 1, batch = 1, mix = { log = 1 } }\nmemory.activation_mib = 0\n"
    )
    training = run(trainer, "run", recipe, "--out", folder / "run")
    require(" on fused" in training.stderr or " on plain" in training.stderr, "this build found no GPU")
    step = json.loads((folder / "run/metrics.jsonl").read_text())
    require(step["gradient_norm"] > 0, f"{step}")
    yield f"a training step: {step}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binaries", type=Path, default=Path("target/release"), help="their folder")
    parser.add_argument("--model", default="Qwen/Qwen3-4B-Instruct-2507")
    parser.add_argument("--tokens", type=int, default=131_072)
    parser.add_argument("--engines", nargs="*", default=["native", "mistralrs"])
    options, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for passed in checks(options.binaries / "ear-trainer", options.binaries / "ear-server", options, Path(folder)):
            print(f"ok after {time.monotonic() - started:.0f} s: {passed}", flush=True)


if __name__ == "__main__":
    main()
