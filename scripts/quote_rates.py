#!/usr/bin/env python3
"""Asks a running server questions from a SQuAD-format file, and reports how often its quotes are verbatim."""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from asking import ask, evenly_spaced, holds_answer, read_questions

AT_ONCE = 6


def is_verbatim(quote: Any, context: str) -> bool:
    """Slices the text here, so that the count does not rest on the server's word."""
    place = quote["location"]
    return bool(quote["match"] == "exact" and context[place["start"] : place["end"]] == quote["text"])


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--settings", type=json.loads, default={}, help='request fields, such as {"quoting": "free"}')
    options = parser.parse_args()

    verbatim: list[bool] = []
    has_quote: list[bool] = []
    has_answer: list[bool] = []
    answered: list[bool] = []
    questions = evenly_spaced(read_questions(options.file), options.count)
    replies = ThreadPoolExecutor(AT_ONCE).map(
        lambda question: ask(options.url, question, {"text": question.context}, options.settings), questions
    )
    for question, reply in zip(questions, replies, strict=True):
        print(json.dumps(reply, ensure_ascii=False), file=sys.stderr)
        verbatim += [is_verbatim(quote, question.context) for quote in reply["evidence"]]
        has_quote.append(any(quote["location"] for quote in reply["evidence"]))
        has_answer.append(holds_answer(reply, question))
        answered.append(reply["status"] == "answered")

    print(f"quotes that are verbatim:             {share(verbatim)}")
    print(f"replies with a verified quote:        {share(has_quote)}")
    print(f"replies with the status `answered`:   {share(answered)}")
    print(f"replies that quote the gold answer:   {share(has_answer)}")


if __name__ == "__main__":
    main()
