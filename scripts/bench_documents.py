"""Times the reading of files, and compares the words of each PDF with those that pdftotext finds.

python scripts/bench_documents.py target/release/ear-server FILE... [--password P] [--texts DIR]
"""

import argparse
import json
import re
import subprocess
import time
import unicodedata
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

RUNS = 3
# Each Chinese character is a word.
WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
LIMITS = {"text_bytes": 256 << 20, "unpacked_bytes": 256 << 20, "memory_bytes": 2 << 30, "seconds": 60}


def timed(command: list[str], stdin: bytes = b"") -> tuple[bytes, float]:
    """The command's output, and its shortest time in seconds."""
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        output = subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
        times.append(time.perf_counter() - started)
    return output, min(times)


def words(text: str) -> list[str]:
    """Without punctuation, and whole where a hyphen breaks one at a line's end."""
    return WORD.findall(re.sub(r"-\n+", "", unicodedata.normalize("NFKC", text)))


def agreement(ours: list[str], theirs: list[str]) -> tuple[float, float, float]:
    """Page by page, in percent: their words that we have, ours that they have, and theirs that we have in order."""
    shared = in_order = our_count = their_count = 0
    for a, b in zip(map(words, ours), map(words, theirs), strict=True):
        shared += (Counter(a) & Counter(b)).total()
        in_order += sum(block.size for block in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks())
        our_count += len(a)
        their_count += len(b)
    return 100 * shared / their_count, 100 * shared / our_count, 100 * in_order / their_count


def without_running_lines(output: str) -> list[str]:
    """pdftotext's pages, less the lines that open more than half of them."""
    pages = [page.strip().partition("\n") for page in output.split("\f")[:-1]]
    counts = Counter(first for first, _, _ in pages)
    return [rest if counts[first] > max(2, len(pages) / 2) else f"{first}\n{rest}" for first, _, rest in pages]


def pages_of(document: Any) -> list[str]:
    text, starts = document["text"].encode(), document["pages"]
    return [text[start:end].decode() for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--password", default="", help="of the PDFs that have one")
    parser.add_argument("--texts", type=Path, help="a folder to write each file's text to")
    options = parser.parse_args()

    for file in options.files:
        password = options.password if file.suffix == ".pdf" else ""
        request = json.dumps({"password": password or None, "limits": LIMITS}).encode() + b"\n" + file.read_bytes()
        output, seconds = timed([options.server, "--read-document"], request)
        reply = json.loads(output)
        if "Err" in reply:
            print(f"{file.name}: refused in {seconds:.3f} s: {reply['Err']['detail']}")
            continue
        document = reply["Ok"]
        print(f"{file.name}: {len(document['pages'])} pages, {len(document['text'])} characters, {seconds:.3f} s")
        if options.texts:
            (options.texts / f"{file.name}.txt").write_text(document["text"])
        for flags in [[], ["-raw"], ["-layout"]] if document["format"] == "pdf" else []:
            output, seconds = timed(["pdftotext", *flags, "-upw", password, str(file), "-"])
            found, right, in_order = agreement(pages_of(document), without_running_lines(output.decode()))
            name = " ".join(["pdftotext", *flags])
            print(f"  {name}: {seconds:.3f} s; found {found:.1f}%, right {right:.1f}%, in order {in_order:.1f}%")
        for warning in document["warnings"]:
            print(f"  warning: {warning}")


if __name__ == "__main__":
    main()
