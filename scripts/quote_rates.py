#!/usr/bin/env python3
"""Asks a running server questions from a SQuAD-format file, and reports how often its quotes are verbatim."""

import argparse
import json
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

AT_ONCE = 6


@dataclass
class Question:
    text: str
    context: str
    answers: list[str]


def read_questions(file: Path, count: int) -> list[Question]:
    """Evenly spaced, so that every article is among them."""
    questions = [
        Question(entry["question"], paragraph["context"], [answer["text"] for answer in entry["answers"]])
        for article in json.loads(file.read_text(encoding="utf-8"))["data"]
        for paragraph in article["paragraphs"]
        for entry in paragraph["qas"]
    ]
    count = min(count, len(questions))
    return [questions[number * len(questions) // count] for number in range(count)]


def ask(url: str, question: Question, settings: dict[str, Any]) -> Any:
    body = {"question": question.text, "documents": [{"text": question.context}], "store": False, **settings}
    request = urllib.request.Request(
        f"{url}/v1/answers", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)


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
    questions = read_questions(options.file, options.count)
    replies = ThreadPoolExecutor(AT_ONCE).map(lambda question: ask(options.url, question, options.settings), questions)
    for question, reply in zip(questions, replies, strict=True):
        print(json.dumps(reply, ensure_ascii=False), file=sys.stderr)
        real = [quote["text"] for quote in reply["evidence"] if quote["location"]]
        verbatim += [is_verbatim(quote, question.context) for quote in reply["evidence"]]
        has_quote.append(bool(real))
        has_answer.append(any(answer in quote for answer in question.answers for quote in real))
        answered.append(reply["status"] == "answered")

    print(f"quotes that are verbatim:             {share(verbatim)}")
    print(f"replies with a verified quote:        {share(has_quote)}")
    print(f"replies with the status `answered`:   {share(answered)}")
    print(f"replies that quote the gold answer:   {share(has_answer)}")


if __name__ == "__main__":
    main()
