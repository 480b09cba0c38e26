#!/usr/bin/env python3
"""Compares files of `ear-trainer eval --replies` on the questions that all of them hold, as two Markdown tables."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

from intervals import figure

FIGURES = ["exact_match", "f1", "evidence_precision", "evidence_recall"]

# A question is known by its file's name, its id, and how many before it had both.
Key = tuple[str, str, int]
Scores = dict[Key, dict[str, float | None]]


def read_scores(path: Path, figures: list[str]) -> Scores:
    scores: Scores = {}
    seen: Counter[tuple[str, str]] = Counter()
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            reply = json.loads(line)
            name = (Path(reply["data"]).name, reply["id"])
            scores[(*name, seen[name])] = {column: reply["scores"][column] for column in figures}
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path}:{number}: not a line of `eval --replies` ({error!r})")
        seen[name] += 1
    return scores


def read_mean(names: str, figures: list[str]) -> Scores:
    """Over the files that `names` joins with commas, as the seeds of one method."""
    runs = [read_scores(Path(name), figures) for name in names.split(",")]

    def mean(key: Key, column: str) -> float | None:
        values = [value for run in runs if (value := run[key][column]) is not None]
        return fmean(values) if values else None

    common = (key for key in runs[0] if all(key in run for run in runs))
    return {key: {column: mean(key, column) for column in figures} for key in common}


def cell(values: list[float]) -> str:
    if not values:
        return ""
    found = figure(values)
    return "{:.1f} [{:.1f}, {:.1f}]".format(found["mean"], *found["interval"])


def print_table(title: str, runs: dict[str, Scores], baseline: Scores, figures: list[str]) -> None:
    print(f"\n| {title} | {' | '.join(figures)} |\n|---|{'--:|' * len(figures)}")
    for path, scores in runs.items():
        columns = ([(scores[key][column], baseline[key][column]) for key in baseline] for column in figures)
        gains = ([own - base for own, base in pairs if own is not None and base is not None] for pairs in columns)
        print(f"| {path} | {' | '.join(map(cell, gains))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="the others are compared with the first; A,B,C is their mean")
    parser.add_argument("--figures", nargs="+", default=FIGURES, metavar="NAME", help="the columns, by eval's names")
    arguments = parser.parse_args()
    figures: list[str] = arguments.figures
    try:
        runs = {path: read_mean(path, figures) for path in arguments.files}
    except OSError as error:
        sys.exit(str(error))
    first, *others = runs
    common = sorted(key for key in runs[first] if all(key in runs[path] for path in others))
    if not common:
        sys.exit("the files have no question in common")
    print(f"{len(common)} questions, of {', '.join(str(len(scores)) for scores in runs.values())}")
    print_table("mean", runs, {key: dict.fromkeys(figures, 0.0) for key in common}, figures)
    if others:
        baseline = {key: runs[first][key] for key in common}
        print_table(f"gain over {first}", {path: runs[path] for path in others}, baseline, figures)


if __name__ == "__main__":
    main()
