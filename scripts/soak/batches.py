"""Servers are killed at random moments during two owners' batches. Each pair must be answered once, for its owner."""

import random
import time
from collections import Counter
from typing import Any

from .servers import Bench, call, listed, require, wait_for

OWNERS = ["north", "south"]
QUESTIONS = [{"question": f"What does clause {number} say?", "reading": "whole"} for number in range(10)]
# So many that the batches outlast the kills.
DOCUMENTS_A_KILL = 5
ALL = [{"collection": "contracts"}]


def survive(bench: Bench, database: str, replicas: int, kills: int) -> dict[str, Any]:
    keys = {owner: bench.key(database, owner, "--rate", "1000000") for owner in OWNERS}
    flags = "--job-lease 1 --kv-memory 256 --kv-disk 256"
    servers = [bench.serve(database, bench.tiny_model, flags) for _ in range(replicas)]
    port, draw, batches = servers[0].port, random.Random(1), {}
    for owner, key in keys.items():
        for number in range(DOCUMENTS_A_KILL * kills):
            text = " ".join(f"Clause {clause} of contract {number} binds {owner}." for clause in range(60))
            call(port, "POST", "/v1/documents", {"text": text, "collection": "contracts"}, key)
        batches[owner] = call(port, "POST", "/v1/batches", {"documents": ALL, "questions": QUESTIONS}, key).body["id"]

    def is_completed(owner: str) -> bool:
        reply = call(port, "GET", f"/v1/batches/{batches[owner]}", headers=keys[owner])
        return reply.status == 200 and reply.body["status"] == "completed"

    for _ in range(kills):
        # Some come while the server is still starting.
        time.sleep(draw.uniform(0, 1))
        victim = draw.choice(servers)
        require(victim.process.poll() is None, "a server ended by itself")
        victim.kill()
        victim.start()
    wait_for("the servers", lambda: all(server.is_ready() for server in servers))
    require(not any(map(is_completed, OWNERS)), "a batch ended before the kills did")
    wait_for("the batches", lambda: all(map(is_completed, OWNERS)))

    answers = []
    for owner, other in zip(OWNERS, reversed(OWNERS), strict=True):
        path, key = f"/v1/batches/{batches[owner]}", keys[owner]
        documents = {document["id"] for document in listed(port, "documents", key)}
        lines = call(port, "GET", f"{path}/results", headers=key).body
        pairs = sorted((line["document_id"], line["question_index"]) for line in lines)
        require(pairs == sorted((id, index) for id in documents for index in range(len(QUESTIONS))), "a pair is lost")
        answers += [line["reply"] for line in lines]
        require(call(port, "GET", f"{path}/results", headers=keys[other]).status == 404, "another owner has results")
        require(
            [batch["id"] for batch in listed(port, "batches", key)] == [batches[owner]], "another's batch is listed"
        )
        require([own["documents"] for own in listed(port, "collections", key)] == [len(documents)], "collections mix")
        found = call(port, "POST", "/v1/search", {"query": f"{other} clause", "documents": ALL, "limit": 100}, key).body
        require({own["location"]["document_id"] for own in found["passages"]} <= documents, "a search finds another's")

    finishes = Counter(line["answer_id"] for server in servers for line in server.logged("answered"))
    ids = {answer["id"] for answer in answers}
    require(all(answer["usage"]["completion_tokens"] for answer in answers), "an answer failed, or is unfinished")
    require(len(ids) == len(answers) and finishes.keys() <= ids and max(finishes.values()) == 1, "an answer is doubled")
    taken_over = sum(len(server.logged("a job whose lease ran out is taken over")) for server in servers)
    require(taken_over, "no kill hit a job")
    return {"kills": kills, "pairs": len(answers), "takeovers": taken_over}


def on_sqlite(bench: Bench, share: float) -> dict[str, Any]:
    return survive(bench, bench.sqlite(), 1, round(50 * share))


def on_postgres(bench: Bench, share: float) -> dict[str, Any]:
    return survive(bench, bench.postgres(), 2, round(50 * share))
