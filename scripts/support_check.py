#!/usr/bin/env python3
"""Measures how well `support` tells right from wrong. docs/evaluation.md defines the figures."""

import argparse
import sys
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from answer_check import UNSCORED_SETS, Line, read_json_lines, read_replies, scores
from asking import call, evenly_spaced
from compare_replies import cell
from starter_check import positive

BINS = 5
THRESHOLDS = [tenths / 10 for tenths in range(10)]
MARKED = [0, 0.5, 0.7, 0.9]

# A support, and whether what it was given to is right.
Judged = tuple[float, bool]


def calibration_error(judged: list[Judged]) -> float:
    bins: list[list[float]] = [[] for _ in range(BINS)]
    for support, is_right in judged:
        bins[min(int(support * BINS), BINS - 1)].append(support - is_right)
    return sum(abs(sum(gaps)) for gaps in bins) / len(judged)


def judge_answer(line: Line) -> Judged | None:
    """As if no answer were withheld. None without a support, or with nothing to hold the answer against."""
    reply = line["reply"]
    unchecked = {**reply, "status": "answered", "answer": reply.get("attempt") or reply["answer"]}
    found = scores({**line, "reply": unchecked}, line["set"] not in UNSCORED_SETS)
    if reply["support"] is None or "wrong_evidence" not in found:
        return None
    return reply["support"], not found["wrong_evidence"] and found.get("answer", 100) > 0


def plot(judged: list[Judged], questions: int, file: Path) -> None:
    """A point for each `min_support` that lets one more answer through."""
    from matplotlib import pyplot

    ranked = sorted(judged, key=lambda one: -one[0])
    right = list(accumulate(is_right for _, is_right in ranked))

    def point(count: int) -> tuple[float, float]:
        return 100 * count / questions, 100 * right[count - 1] / count

    figure, axes = pyplot.subplots(figsize=(6, 3.5), layout="constrained")
    axes.plot(*zip(*map(point, range(1, len(ranked) + 1)), strict=True))
    for threshold in MARKED:
        if count := sum(support >= threshold for support, _ in ranked):
            axes.plot(*point(count), "ko")
            axes.annotate(str(threshold), point(count), (0, 8), textcoords="offset points", ha="center")
    axes.set(xlabel="Questions answered (%), with min_support at the dots", ylabel="Answers that are right (%)")
    axes.set(xlim=(0, 100), ylim=(0, 105))
    figure.savefig(file)


def report_answers(file: Path, picture: Path | None) -> None:
    lines = [line for line in read_replies(file).values() if line["gold_places"] or not line["question"]["answers"]]
    judged = [found for line in lines if (found := judge_answer(line))]
    if not judged:
        sys.exit(f"{file} has no answer with a support")
    print("| min_support | answered | right, of those |\n|--:|--:|--:|")
    for threshold in THRESHOLDS:
        kept = [100.0 * is_right for support, is_right in judged if support >= threshold]
        print(f"| {threshold} | {100 * len(kept) / len(lines):.1f} | {cell(kept)} |")
    print(f"\n{len(lines)} questions, {len(judged)} answers; calibration error {calibration_error(judged):.3f}")
    if picture:
        plot(judged, len(lines), picture)


def report_claims(file: Path, url: str, limit: int | None) -> None:
    judged: list[Judged] = []
    hits: dict[bool, list[float]] = {True: [], False: []}
    for entry in evenly_spaced(read_json_lines(file), limit):
        is_right, text = entry["label"] == "supported", "\n".join(entry["evidence"])
        request = {"documents": [{"text": text}], "claims": [entry["claim"]]}
        # The server refuses a blank document, which supports nothing.
        claim = call("POST", f"{url}/v1/check", request)["claims"][0] if text.strip() else {}
        judged.append((claim.get("support", 0.0), is_right))
        hits[is_right].append(100.0 * ((claim.get("verdict") == "supported") == is_right))
    if not all(hits.values()):
        sys.exit(f"{file} needs claims that are supported and claims that are not")
    print(f"supported, and found so: {cell(hits[True])} of {len(hits[True])}")
    print(f"unsupported, and found so: {cell(hits[False])} of {len(hits[False])}")
    print(
        f"balanced accuracy {fmean(map(fmean, hits.values())):.1f}; calibration error {calibration_error(judged):.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    answers = commands.add_parser("answers")
    answers.add_argument("file", type=Path, help="the --replies of answer_check.py")
    answers.add_argument("--plot", type=Path, metavar="PICTURE", help="also draw the table; this needs matplotlib")
    claims = commands.add_parser("claims")
    claims.add_argument("file", type=Path, help="JSON Lines of `claim`, `evidence` (sentences) and `label`")
    claims.add_argument("--url", default="http://127.0.0.1:8080")
    claims.add_argument("--limit", type=positive, help="this many claims, evenly spaced")
    options = parser.parse_args()
    try:
        if options.command == "answers":
            report_answers(options.file, options.plot)
        else:
            report_claims(options.file, options.url.rstrip("/"), options.limit)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
