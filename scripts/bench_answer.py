#!/usr/bin/env python3
"""Times a running server's checked answers on a long indexed document, beside llama.cpp's reading and writing alone."""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import fmean, median

from answer_check import read_set
from asking import call, evenly_spaced, wait_until_indexed
from starter_check import positive

# About 100 pages.
CHARACTERS = 250_000
PROMPT, REPLY = 2048, 100


def peer_seconds(program: Path, gguf: Path) -> float:
    """With its better setting of flash attention for each of the two parts."""
    sizes = ["-p", PROMPT, "-n", REPLY, "-r", 1, "-fa", "0,1", "-t", len(os.sched_getaffinity(0))]
    command = [str(word) for word in [program, "-m", gguf, *sizes, "-o", "json", "--no-warmup"]]
    rows = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return float(sum(min(row["avg_ns"] for row in rows if row[part]) for part in ("n_prompt", "n_gen")) / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="SET.questions.jsonl", help="its document nearest 100 pages is used")
    parser.add_argument("--llama-bench", type=Path, required=True, help="built for this CPU")
    parser.add_argument("--gguf", type=Path, required=True, help="the server's model, at the same bits")
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--questions", type=positive, default=8)
    options = parser.parse_args()
    url, tasks = options.url.rstrip("/"), [task for task in read_set(options.file, None) if task.question["answers"]]
    document = min((task.document for task in tasks), key=lambda own: abs(len(own["text"]) - CHARACTERS))
    questions = [task.question["question"] for task in tasks if task.document["id"] == document["id"]]
    stored = call("POST", f"{url}/v1/documents", {"text": document["text"]})["id"]
    wait_until_indexed(url, stored)
    # The model reads its instructions once.
    call("POST", f"{url}/v1/answers", {"question": "Who is ready?", "documents": [{"text": "The crew is ready."}]})
    seconds = []
    for question in evenly_spaced(questions, options.questions):
        began = time.monotonic()
        reply = call("POST", f"{url}/v1/answers", {"question": question, "documents": [{"id": stored}]})
        if reply["support"] is not None:
            seconds.append(time.monotonic() - began)
    call("DELETE", f"{url}/v1/documents/{stored}")
    if not seconds:
        raise SystemExit("no answer was checked; the server needs a checker")
    peer = peer_seconds(options.llama_bench, options.gguf)
    print(f"{len(seconds)} checked answers on {len(document['text'])} characters; llama.cpp takes {peer:.1f} s")
    for name, value in (("mean", fmean(seconds)), ("median", median(seconds)), ("longest", max(seconds))):
        print(f"{name}: {value:.1f} s, {value / peer:.2f} times llama.cpp's")


if __name__ == "__main__":
    main()
