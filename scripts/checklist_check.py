#!/usr/bin/env python3
"""Runs `ear-server batch` on a question set's documents with its commonest questions, and scores the labelled cells.

With --pace it instead times a server's batch beside the same pairs sent one by one. docs/measurements.md has the rules.
"""

import argparse
import csv
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

from answer_check import Task, answer_score, gold_places, read_json_lines, read_set, same_verdict, scores
from asking import call, wait_until_indexed
from starter_check import positive

GRADES = ["right", "unsure", "missed", "wrong"]
LEAST_F1 = 50


def grade(task: Task, reply: Any) -> str:
    is_absent = not task.question["answers"]
    if reply["status"] == "no_evidence":
        return "right" if is_absent else "missed"
    if reply["status"] != "answered":
        return "unsure"
    if is_absent:
        return "right" if same_verdict(reply["answer"], "No") else "wrong"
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
    replies = {(line["document_title"], list(questions)[line["question_index"]]): line["reply"] for line in lines}
    labelled = ((task, replies.get((f"{task.document['id']}.txt", task.question["question"]))) for task in tasks)
    grades = Counter(grade(task, reply) for task, reply in labelled if reply)
    print(f"{len(lines)} cells: {dict(Counter(line['reply']['status'] for line in lines))}")
    print(f"{grades.total()} have a label: {', '.join(f'{grades[name]} {name}' for name in GRADES)}")


def compare_pace(url: str, texts: dict[str, str], questions: dict[str, str]) -> None:
    def stored(title: str, text: str) -> dict[str, str]:
        """Each side has its own title, and so none of the other's KV."""
        document = call("POST", f"{url}/v1/documents", {"title": title, "text": text})
        wait_until_indexed(url, document["id"])
        return {"id": document["id"]}

    alone, together = ([stored(title, text) for text in texts.values()] for title in ("A", "B"))
    asked = [{"question": question, "answer_type": kind} for question, kind in questions.items()]
    call("POST", f"{url}/v1/answers", {"question": "Ready?", "documents": [{"text": "Ready."}]})
    began = time.monotonic()
    for document in alone:
        for question in asked:
            call("POST", f"{url}/v1/answers", question | {"documents": [document]})
    between = time.monotonic()
    batch = call("POST", f"{url}/v1/batches", {"documents": together, "questions": asked})
    while call("GET", f"{url}/v1/batches/{batch['id']}")["status"] != "completed":
        time.sleep(0.5)
    slow, fast = (60 * batch["total"] / seconds for seconds in (between - began, time.monotonic() - between))
    call("DELETE", f"{url}/v1/batches/{batch['id']}")
    print(f"{batch['total']} pairs: {slow:.2f} a minute one by one, {fast:.2f} as a batch, {fast / slow:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="SET.questions.jsonl")
    parser.add_argument("--documents", type=positive, default=20)
    parser.add_argument("--questions", type=positive, default=10)
    parser.add_argument("--binary", type=Path, default=Path("target/release/ear-server"))
    parser.add_argument("--out", type=Path, default=Path("runs/checklist"), help="the same command resumes a run")
    parser.add_argument("--pace", metavar="URL", help="of a running server")
    options = parser.parse_args()
    tasks = sorted(read_set(options.file, None), key=lambda task: task.number)
    texts = dict(list({task.document["id"]: task.document["text"] for task in tasks}.items())[: options.documents])
    commonest = Counter(task.question["question"] for task in tasks).most_common(options.questions)
    polar = {task.question["question"] for task in tasks if task.question.get("kind") == "yes_no"}
    questions = {question: "boolean" if question in polar else "text" for question, _ in commonest}
    if options.pace:
        compare_pace(options.pace.rstrip("/"), texts, questions)
    else:
        review(options.binary, options.out, tasks, texts, questions)


if __name__ == "__main__":
    main()
