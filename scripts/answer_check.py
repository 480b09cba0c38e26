#!/usr/bin/env python3
"""Measures a running server's answers on whole documents, as a Markdown table. docs/evaluation.md defines the figures.

A stopped run goes on from its --replies. With no question set, it prints the figures of that file and needs no server.
"""

import argparse
import json
import re
import sys
import threading
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from asking import Item, call, evenly_spaced, wait_until_indexed
from compare_replies import cell
from starter_check import positive, word_f1, words

SUFFIX = ".questions.jsonl"
FIGURES = ["read", "quoted", "answer", "wrong_evidence", "abstention", "refusal"]
# Without a bound, quoting everything would always hit the evidence.
QUOTED_CHARACTERS = 1000
# A gold answer in these sets is a passage, a template or a noisy span, so F1 against it means little.
UNSCORED_SETS = ["cuad", "emanual", "financebench", "policyqa"]
YES_AND_NO = [{"yes", "是", "有"}, {"no", "否", "不", "没"}]
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
TOLERANCE = 0.005

# A line of --replies has `set`, the question's `number` in its file, `question`, `gold_places` and `reply`.
Line = dict[str, Any]


@dataclass(frozen=True)
class Task:
    set_name: str
    number: int
    question: dict[str, Any]
    document: dict[str, Any]


def read_json_lines(file: Path) -> list[Any]:
    records = []
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except ValueError as error:
            raise SystemExit(f"{file}:{number}: {error}") from None
    return records


def spread_out(items: list[Item]) -> list[Item]:
    """Orders by each index's bits in reverse (0, 4, 2, 6, 1, ...), so that any start covers the whole list evenly."""
    width = len(items).bit_length()
    return [items[index] for index in sorted(range(len(items)), key=lambda index: f"{index:0{width}b}"[::-1])]


def read_set(file: Path, limit: int | None) -> list[Task]:
    name = file.name.removesuffix(SUFFIX)
    documents = {entry["id"]: entry for entry in read_json_lines(file.with_name(f"{name}.documents.jsonl"))}
    tasks = []
    for number, question in enumerate(read_json_lines(file), 1):
        if not question.keys() >= {"question", "answers"} or question.get("document") not in documents:
            raise SystemExit(f"{file}: question {number} needs `question`, `answers` and a known `document`")
        task = Task(name, number, question, documents[question["document"]])
        if not all(part and part in task.document["text"] for part in question.get("evidence") or []):
            raise SystemExit(f"{file}: the evidence of question {number} is not in its document")
        tasks.append(task)
    if not tasks:
        raise SystemExit(f"{file} has no question")
    return spread_out(evenly_spaced(tasks, limit))


def gold_places(task: Task) -> list[tuple[int, int]]:
    """Every place of each part of the evidence, in code points as a reply's `start` and `end` are."""
    parts = task.question.get("evidence") or []
    return [found.span() for part in parts for found in re.finditer(re.escape(part), task.document["text"])]


def ask_each(url: str, tasks: list[Task], parallel: int) -> Iterator[Line]:
    stored: dict[tuple[str, str], str] = {}
    storing = threading.Lock()

    def ask(task: Task) -> Line:
        key = (task.set_name, task.document["id"])
        with storing:
            if key not in stored:
                upload = {"text": task.document["text"], "title": (task.document.get("title") or "")[:200] or None}
                stored[key] = call("POST", f"{url}/v1/documents", upload)["id"]
                wait_until_indexed(url, stored[key])
        request = {"question": task.question["question"], "documents": [{"id": stored[key]}]}
        return {
            "set": task.set_name,
            "number": task.number,
            "question": task.question,
            "gold_places": gold_places(task),
            "reply": call("POST", f"{url}/v1/answers", request),
        }

    with ThreadPoolExecutor(parallel) as pool:
        yield from pool.map(ask, tasks)


def whole_lines(file: Path) -> list[bytes]:
    """Leaves out a last line that a kill has cut, or that a run is still writing."""
    return [line for line in file.read_bytes().splitlines(keepends=True) if line.endswith(b"\n")]


def read_replies(file: Path) -> dict[tuple[str, int], Line]:
    replies = {}
    for number, text in enumerate(whole_lines(file), 1):
        try:
            line = json.loads(text)
            scores(line, is_answer_scored=False)
            replies[line["set"], line["number"]] = line
        except (ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"{file}:{number}: not a line of answer_check.py ({error!r})") from None
    return replies


def complete(file: Path, url: str, tasks: list[Task], parallel: int) -> list[Line]:
    """A line for each task. Those that the file lacks are asked, and appended as they come."""
    with file.open("ab") as log:
        replies = read_replies(file)
        for task in tasks:
            if (line := replies.get((task.set_name, task.number))) and line["question"] != task.question:
                raise SystemExit(f"{file} has another question {task.number} of {task.set_name}; name a new file")
        log.truncate(sum(map(len, whole_lines(file))))
        missing = [task for task in tasks if (task.set_name, task.number) not in replies]
        for done, line in enumerate(ask_each(url, missing, parallel), len(tasks) - len(missing) + 1):
            log.write(json.dumps(line, ensure_ascii=False).encode() + b"\n")
            log.flush()
            replies[line["set"], line["number"]] = line
            print(f"{done} of {len(tasks)}: {line['set']}, {line['reply']['status']}", file=sys.stderr)
    return [replies[task.set_name, task.number] for task in tasks]


def without_signs(text: str) -> str:
    """Real documents have dashes, curly quotation marks and currency signs, which SQuAD's rule would keep."""
    return "".join(character for character in text if unicodedata.category(character)[0] not in "PS")


def same_verdict(answer: str, gold: str) -> bool:
    openings = [word for text in (answer, gold) for word in words(without_signs(text))[:1]]
    return len(openings) == 2 and any(side.issuperset(openings) for side in YES_AND_NO)


def amounts(text: str) -> list[float]:
    return [float(digits.replace(",", "")) for digits in NUMBER.findall(text)]


def answer_score(answer: str, question: dict[str, Any]) -> float:
    golds, kind = question["answers"], question.get("kind")
    if kind == "yes_no":
        return 100 * any(same_verdict(answer, gold) for gold in golds)
    results = [found[0] for found in map(amounts, golds) if found]
    if kind == "compute" and results:
        # A result opens or closes its answer, once the years and such that the question gave are set aside.
        echoes = set(amounts(question["question"])) - set(results)
        own = [amount for amount in amounts(answer) if amount not in echoes]
        ends = [own[0], own[-1]] if own else []
        return 100 * any(abs(end - result) <= TOLERANCE * (result + 1) for end in ends for result in results)
    return max(word_f1(without_signs(answer), without_signs(gold)) for gold in golds)


def scores(line: Line, is_answer_scored: bool) -> dict[str, float]:
    """Only the figures that apply to the line's question, each from 0 to 100."""
    question, reply, gold = line["question"], line["reply"], line["gold_places"]

    def on_gold(places: list[Any]) -> bool:
        return any(max(start, place["start"]) < min(end, place["end"]) for start, end in gold for place in places)

    quotes = [quote["location"] for quote in reply["evidence"] if quote["location"]]
    is_answerable, is_answered = bool(question["answers"]), reply["status"] == "answered"
    outcomes = {}
    if gold:
        outcomes["read"] = reply["reading"]["mode"] == "whole" or on_gold(reply["reading"].get("passages") or [])
        length = sum(quote["end"] - quote["start"] for quote in quotes)
        outcomes["quoted"] = length <= QUOTED_CHARACTERS and on_gold(quotes)
    if is_answered and (gold or not is_answerable):
        outcomes["wrong_evidence"] = not on_gold(quotes)
    if is_answerable:
        outcomes["refusal"] = not is_answered
    else:
        outcomes["abstention"] = reply["status"] in ("no_evidence", "unsupported")
    found = {name: 100.0 * outcome for name, outcome in outcomes.items()}
    if is_answerable and is_answer_scored:
        found["answer"] = answer_score(reply["answer"] or "", question)
    return found


def print_table(lines: list[Line], unscored: list[str]) -> None:
    # Sorted, so that the bootstrap's draws do not depend on the order of asking.
    by_set: dict[str, list[dict[str, float]]] = {}
    for line in sorted(lines, key=lambda line: (line["set"], line["number"])):
        by_set.setdefault(line["set"], []).append(scores(line, line["set"] not in unscored))
    print(f"| set | questions | {' | '.join(FIGURES)} |\n|---|--:|{'--:|' * len(FIGURES)}")
    everything = [row for rows in by_set.values() for row in rows]
    for name, rows in [*by_set.items(), ("all", everything)]:
        columns = ([row[column] for row in rows if column in row] for column in FIGURES)
        cells = (f"{cell(values)} n={len(values)}" if values else "" for values in columns)
        print(f"| {name} | {len(rows)} | {' | '.join(cells)} |")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar=f"SET{SUFFIX}", help="each beside SET.documents.jsonl")
    parser.add_argument("--replies", type=Path, required=True, help="JSON Lines; each reply is appended here")
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--limit", type=positive, help="this many questions of each set, evenly spaced")
    parser.add_argument("--parallel", type=positive, default=1, help="questions under way at once")
    parser.add_argument(
        "--unscored", nargs="*", default=UNSCORED_SETS, metavar="SET", help="sets with no `answer` figure: %(default)s"
    )
    options = parser.parse_args()
    names = [file.name for file in options.files]
    if not all(name.endswith(SUFFIX) for name in names) or len(set(names)) < len(names):
        parser.error(f"each file must be a SET{SUFFIX} with a name of its own")
    if options.limit and not names:
        parser.error("--limit needs the question sets")
    return options


def main() -> None:
    options = parse_options()
    try:
        if options.files:
            rounds = zip_longest(*(read_set(file, options.limit) for file in options.files))
            tasks = [task for one_of_each in rounds for task in one_of_each if task]
            lines = complete(options.replies, options.url.rstrip("/"), tasks, options.parallel)
        else:
            lines = list(read_replies(options.replies).values())
    except OSError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(f"stopped; the same command goes on from {options.replies}")
    if not lines:
        sys.exit(f"{options.replies} has no reply")
    print_table(lines, options.unscored)


if __name__ == "__main__":
    main()
