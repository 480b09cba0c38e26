#!/usr/bin/env python3
"""Runs `ear-server batch` on a question set's documents with its commonest questions, and scores the labelled cells.

docs/measurements.md says how a cell is graded.
"""

import argparse
import csv
import json
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from datetime import date, datetime
from itertools import product
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from answer_check import Task, answer_score, gold_places, read_json_lines, read_set, same_verdict, scores
from asking import call, wait_until_indexed
from starter_check import positive

GRADES = ["right", "unsure", "missed", "wrong"]
LEAST_F1 = 50
DATE_FORMATS = ["%m/%d/%y", "%m/%d/%Y", "%Y-%m-%d", "%B %d %Y", "%d %B %Y"]


def date_of(text: str) -> date | None:
    """None unless the text is a date and no more. Slashes have the month first, as in CUAD's labels."""
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\b(the|day|of)\b|[,.]", " ", text.lower())
    for form in DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(" ".join(plain.split()), form).date()
    return None


def grade(task: Task, reply: Any) -> str:
    is_absent = not task.question["answers"]
    if reply["status"] == "no_evidence":
        return "right" if is_absent else "missed"
    if reply["status"] != "answered":
        return "unsure"
    if is_absent:
        return "right" if same_verdict(reply["answer"], "No") else "wrong"
    labelled_dates = set(map(date_of, task.question["answers"])) - {None}
    if labelled_dates and (answered_date := date_of(reply["answer"])):
        return "right" if answered_date in labelled_dates else "wrong"
    line = {"question": task.question, "reply": reply, "gold_places": gold_places(task)}
    score, is_on_evidence = answer_score(reply["answer"], task.question), scores(line, False).get("quoted")
    return "right" if score >= LEAST_F1 or (score > 0 and is_on_evidence) else "wrong"


def review(binary: Path, out: Path, tasks: list[Task], texts: dict[str, str], questions: dict[str, str]) -> None:
    (out / "files").mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (out / "files" / f"{name}.txt").write_text(text, newline="")
    with (out / "checklist.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer_type"), *questions.items()])
    # The second run finds every answer stored.
    for results in ("results.xlsx", "results.jsonl"):
        command = [str(binary.resolve()), "batch", "files", "--questions", "checklist.csv", "--out", results]
        subprocess.run(command, cwd=out, check=True)
    lines = read_json_lines(out / "results.jsonl")
    print(f"{len(lines)} cells: {dict(Counter(line['reply']['status'] for line in lines))}")
    replies = {(line["document_title"], list(questions)[line["question_index"]]): line["reply"] for line in lines}
    report(tasks, [replies[f"{task.document['id']}.txt", task.question["question"]] for task in tasks])


def store(url: str, title: str, text: str) -> dict[str, str]:
    document = call("POST", f"{url}/v1/documents", {"title": title, "text": text})
    wait_until_indexed(url, document["id"])
    return {"id": document["id"]}


def start_batch(url: str, documents: list[dict[str, str]], questions: dict[str, str]) -> str:
    """Its URL."""
    asked = [{"question": question, "answer_type": kind} for question, kind in questions.items()]
    return f"{url}/v1/batches/{call('POST', f'{url}/v1/batches', {'documents': documents, 'questions': asked})['id']}"


def wait_until_completed(batch: str) -> None:
    while call("GET", batch)["status"] != "completed":
        time.sleep(0.5)


def review_labelled(url: str, tasks: list[Task], questions: dict[str, str]) -> None:
    texts = {task.document["id"]: task.document["text"] for task in tasks}
    stored = {name: store(url, f"{name}.txt", text) for name, text in texts.items()}

    def start(task: Task) -> str:
        question = task.question["question"]
        return start_batch(url, [stored[task.document["id"]]], {question: questions[question]})

    batches = [start(task) for task in tasks]
    for batch in batches:
        wait_until_completed(batch)
    report(tasks, [call("GET", f"{batch}/results")["reply"] for batch in batches])


def report(tasks: list[Task], replies: list[Any]) -> None:
    grades = [grade(task, reply) for task, reply in zip(tasks, replies, strict=True)]
    for task, reply, own in zip(tasks, replies, grades, strict=True):
        if own != "right":
            print(own, task.question["id"], task.question["answers"], repr(reply.get("attempt") or reply["answer"]))
    print(f"{len(tasks)} cells have a label: {', '.join(f'{grades.count(name)} {name}' for name in GRADES)}")


def compare_pace(url: str, out: Path, tasks: list[Task], texts: dict[str, str], questions: dict[str, str]) -> None:
    # Each side has its own title, and so none of the other's KV.
    alone, together = ({name: store(url, title, text) for name, text in texts.items()} for title in ("A", "B"))
    # The model reads its instructions once.
    call("POST", f"{url}/v1/answers", {"question": "Who is ready?", "documents": [{"text": "The crew is ready."}]})

    def ask(name: str, question: str) -> Any:
        request = {"question": question, "answer_type": questions[question], "documents": [alone[name]]}
        return call("POST", f"{url}/v1/answers", request)

    # Half of them go before the batch and half after, as a machine's speed drifts.
    began, pairs = time.monotonic(), list(product(texts, questions))
    singles = {pair: ask(*pair) for pair in pairs[: len(pairs) // 2]}
    batch_began, batch = time.monotonic(), start_batch(url, list(together.values()), questions)
    wait_until_completed(batch)
    in_batch = time.monotonic() - batch_began
    singles |= {pair: ask(*pair) for pair in pairs[len(pairs) // 2 :]}
    slow, fast = (60 * len(pairs) / seconds for seconds in (time.monotonic() - began - in_batch, in_batch))
    with urlopen(f"{batch}/results") as lines:
        batched = {pair: json.loads(line)["reply"] for pair, line in zip(pairs, lines, strict=True)}
    call("DELETE", batch)
    out.mkdir(parents=True, exist_ok=True)
    for side, replies in (("singles", singles), ("batch", batched)):
        (out / f"{side}.jsonl").write_text("".join(json.dumps(reply) + "\n" for reply in replies.values()))
        read = sum(reply["usage"]["prompt_tokens"] - reply["usage"]["cached_tokens"] for reply in replies.values())
        print(f"{side}: {read} tokens of prompts were read")
        report(tasks, [replies[task.document["id"], task.question["question"]] for task in tasks])
    print(f"{len(pairs)} pairs: {slow:.2f} a minute one by one, {fast:.2f} as a batch, {fast / slow:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="SET.questions.jsonl")
    parser.add_argument("--documents", type=positive, default=20)
    parser.add_argument("--questions", type=positive, default=10)
    parser.add_argument("--shortest", action="store_true", help="take the shortest documents, not the first")
    parser.add_argument("--binary", type=Path, default=Path("target/release/ear-server"))
    parser.add_argument("--out", type=Path, default=Path("runs/checklist"), help="the same command resumes a run")
    parser.add_argument("--labelled", metavar="URL", help="ask this server only the pairs that have a label")
    parser.add_argument("--pace", metavar="URL", help="time and grade this server's batch and the pairs sent singly")
    options = parser.parse_args()
    tasks = sorted(read_set(options.file, None), key=lambda task: task.number)
    documents = {task.document["id"]: task.document["text"] for task in tasks}.items()
    texts = dict(sorted(documents, key=lambda item: len(item[1]) if options.shortest else 0)[: options.documents])
    commonest = Counter(task.question["question"] for task in tasks).most_common(options.questions)
    polar = {task.question["question"] for task in tasks if task.question.get("kind") == "yes_no"}
    questions = {question: "boolean" if question in polar else "text" for question, _ in commonest}
    tasks = [task for task in tasks if task.document["id"] in texts and task.question["question"] in questions]
    if options.pace:
        compare_pace(options.pace.rstrip("/"), options.out, tasks, texts, questions)
    elif options.labelled:
        review_labelled(options.labelled.rstrip("/"), tasks, questions)
    else:
        review(options.binary, options.out, tasks, texts, questions)


if __name__ == "__main__":
    main()
