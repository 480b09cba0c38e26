"""Servers are killed at random moments under load. Nothing that they accepted may be lost, or answered twice."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .servers import PATIENCE, Bench, Server, call, listed, require, wait_for

CLIENTS = 4
WRITTEN = ["status", "analysis", "evidence", "reasoning", "answer"]
UNFINISHED = ["queued", "running"]


class Load:
    def __init__(self, servers: list[Server]) -> None:
        self.servers, self.is_over = servers, threading.Event()
        self.documents: dict[str, str] = {}
        self.jobs: dict[str, Any] = {}
        self.first_seen: dict[str, Any] = {}
        self.retries = 0

    def insist(self, path: str, body: Any, key: str) -> Any:
        """Sends the request until a replica accepts it, as a careful client would."""
        deadline = time.monotonic() + PATIENCE
        while True:
            reply = call(random.choice(self.servers).port, "POST", path, body, {"Idempotency-Key": key})
            if reply.status in (201, 202):
                return reply.body
            require(reply.status in (0, 429, 503) and time.monotonic() < deadline, f"{path} gave {reply}")
            self.retries += reply.status == 0
            time.sleep(0.1)

    def client(self, number: int) -> None:
        for turn in itertools.takewhile(lambda _: not self.is_over.is_set(), itertools.count()):
            name = f"{number}-{turn}"
            text = " ".join(f"Clause {clause} of contract {name} binds both parties." for clause in range(100))
            document = {"text": text} if turn % 2 else {"id": self.insist("/v1/documents", {"text": text}, name)["id"]}
            if "id" in document:
                self.documents[document["id"]] = text
            request = {"question": name, "documents": [document], "reading": "whole", "temperature": 1, "seed": turn}
            job = self.insist("/v1/answers", request | {"background": True}, name)
            self.documents[job["document_ids"][0]] = text
            self.jobs[job["id"]] = request | {"documents": [{"id": job["document_ids"][0]}]}

    def watch(self) -> None:
        while not self.is_over.wait(0.3):
            page = call(random.choice(self.servers).port, "GET", "/v1/answers?limit=60")
            for answer in page.body["data"] if page.status == 200 else []:
                if answer["status"] not in UNFINISHED:
                    self.first_seen.setdefault(answer["id"], answer)


def survive(bench: Bench, database: str, replicas: int, kills: int) -> dict[str, Any]:
    flags = "--job-lease 1 --max-jobs 30 --kv-memory 256 --kv-disk 256"
    servers = [bench.serve(database, bench.tiny_model, flags) for _ in range(replicas)]
    load, draw, port = Load(servers), random.Random(1), servers[0].port
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        tasks = [pool.submit(load.watch), *(pool.submit(load.client, number) for number in range(CLIENTS))]
        try:
            for _ in range(kills):
                # Some come while the server is still starting.
                time.sleep(draw.uniform(0, 2))
                victim = draw.choice(servers)
                require(victim.process.poll() is None, "a server ended by itself")
                victim.kill()
                victim.start()
        finally:
            load.is_over.set()
        for task in tasks:
            task.result()
    wait_for("the servers", lambda: all(server.is_ready() for server in servers))
    wait_for("the jobs", lambda: all(answer["status"] not in UNFINISHED for answer in listed(port, "answers")))

    answers = {answer["id"]: answer for answer in listed(port, "answers")}
    finishes = Counter(line["answer_id"] for server in servers for line in server.logged("answered"))
    require(answers.keys() == load.jobs.keys(), "the stored answers are not the accepted jobs, each once")
    failures = [answer["error"] for answer in answers.values() if answer["status"] == "failed"]
    require(not failures, f"{len(failures)} of {len(answers)} jobs failed: {failures[:3]}")
    require(max(finishes.values()) == 1, "a job was finished twice")
    require(all(answers[id] == seen for id, seen in load.first_seen.items()), "a finished answer changed")
    for id, text in load.documents.items():
        require(call(port, "GET", f"/v1/documents/{id}/text").body == text, f"the document {id} is lost")
    resumed = [answer for answer in answers.values() if "resumed_tokens" in answer["usage"]]
    for answer in resumed:
        unbroken = call(port, "POST", "/v1/answers", load.jobs[answer["id"]]).body
        require(all(answer[part] == unbroken[part] for part in WRITTEN), f"{answer['id']} differs from an unbroken one")
    taken_over = sum(len(server.logged("a job whose lease ran out is taken over")) for server in servers)
    require(taken_over, "no kill hit a job")
    return {
        "kills": kills,
        "jobs": len(answers),
        "documents": len(load.documents),
        "requests_broken_off": load.retries,
        "takeovers": taken_over,
        "resumed_in_mid_reply": len(resumed),
    }


def on_sqlite(bench: Bench, share: float) -> dict[str, Any]:
    return survive(bench, bench.sqlite(), 1, round(50 * share))


def on_postgres(bench: Bench, share: float) -> dict[str, Any]:
    return survive(bench, bench.postgres(), 2, round(50 * share))
