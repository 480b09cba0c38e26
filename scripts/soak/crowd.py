"""Many clients at once, on a real model that keeps every core busy."""

import json
import multiprocessing
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Event
from statistics import median
from typing import Any

from .servers import REAL_MODEL, Bench, Reply, call, listed, require

OWNERS = 10
HEALTH_SECONDS = 0.05
REFUSAL_SECONDS = 1


def probe(port: int, is_over: Event, results: "Queue[list[Reply]]") -> None:
    """In a process of its own, so that it does not wait for the clients' interpreter."""
    replies = []
    while not is_over.wait(0.02):
        replies.append(call(port, "GET", "/healthz"))
    results.put(replies)


def clients_in(reply: Any) -> set[int]:
    return {int(number) for number in re.findall(r"Tenant(\d+)x", json.dumps(reply))}


def run(bench: Bench, share: float) -> dict[str, Any]:
    database, clients = bench.sqlite(), round(200 * share)
    keys = [bench.key(database, f"owner{number}") for number in range(OWNERS)]
    port, together = bench.serve(database, REAL_MODEL).port, threading.Barrier(clients)

    def ask(number: int) -> Reply:
        text = f"The flat is let to Tenant{number}x. Tenant{number}x pays the rent on the first day of each month."
        request = {"question": "Who pays the rent?", "documents": [{"text": text}], "max_tokens": 96}
        together.wait()
        return call(port, "POST", "/v1/answers", request, keys[number % OWNERS])

    is_over = multiprocessing.Event()
    results: Queue[list[Reply]] = multiprocessing.Queue()
    multiprocessing.Process(target=probe, args=(port, is_over, results), daemon=True).start()
    time.sleep(0.2)
    with ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(ask, range(clients)))
    is_over.set()
    health = results.get()

    answered = {number: reply.body for number, reply in enumerate(replies) if reply.status == 200}
    refusals = [reply.seconds for reply in replies if reply.status == 429]
    require(len(answered) + len(refusals) == clients, f"the statuses were {sorted({one.status for one in replies})}")
    require(any(clients_in(reply) for reply in answered.values()), "no reply holds its client's own text")
    require(all(clients_in(reply) <= {number} for number, reply in answered.items()), "a client saw another's text")
    for owner, key in enumerate(keys):
        own = {reply["id"] for number, reply in answered.items() if number % OWNERS == owner}
        require({reply["id"] for reply in listed(port, "answers", key)} == own, "a history is not its owner's")
    slowest_health, slowest_refusal = max(reply.seconds for reply in health), max(refusals, default=0)
    require(all(reply.status == 200 for reply in health), "/healthz failed")
    require(slowest_health < HEALTH_SECONDS, f"/healthz took {slowest_health:.3f} s")
    require(slowest_refusal < REFUSAL_SECONDS, f"a 429 took {slowest_refusal:.3f} s")
    return {
        "answered": len(answered),
        "refused": len(refusals),
        "slowest_429_ms": round(1000 * slowest_refusal),
        "healthz_probes": len(health),
        "healthz_median_ms": round(1000 * median(reply.seconds for reply in health), 1),
        "healthz_slowest_ms": round(1000 * slowest_health, 1),
    }
