"""Measures OCR: scans the pages of typed PDFs at 300 dpi, has a running server read them, and compares the characters.

python scripts/bench_ocr.py FILE... [--url URL] [--pages N]

It needs pdftoppm and pdftotext. White space does not count, nor the width or slant of punctuation.
"""

import argparse
import json
import subprocess
import time
import unicodedata
import urllib.request
from pathlib import Path

STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def characters(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).translate(STRAIGHT_QUOTES).split())


def edit_distance(a: str, b: str) -> int:
    row = list(range(len(b) + 1))
    for number, own in enumerate(a, 1):
        above, row = row, [number]
        for at, other in enumerate(b):
            row.append(min(above[at] + (own != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def read(url: str, image: bytes) -> str:
    request = urllib.request.Request(f"{url}/v1/documents", image, {"Content-Type": "application/octet-stream"})
    document = f"{url}/v1/documents/{json.load(urllib.request.urlopen(request))['id']}"
    text: str = urllib.request.urlopen(f"{document}/text").read().decode()
    urllib.request.urlopen(urllib.request.Request(document, method="DELETE"))
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--pages", type=int, default=3, help="of each file, from its first")
    options = parser.parse_args()

    for file in options.files:
        errors = count = 0
        seconds = 0.0
        for page in range(1, options.pages + 1):
            only = ["-f", str(page), "-l", str(page), str(file)]
            typed = characters(subprocess.check_output(["pdftotext", "-layout", *only, "-"], text=True))
            image = subprocess.check_output(["pdftoppm", "-r", "300", "-gray", "-png", *only])
            started = time.perf_counter()
            found = characters(read(options.url, image))
            seconds += time.perf_counter() - started
            errors, count = errors + edit_distance(typed, found), count + len(typed)
        share = 100 * (1 - errors / count)
        print(f"{file.name}: {share:.1f}% of {count} characters, {seconds / options.pages:.1f} s a page")


if __name__ == "__main__":
    main()
