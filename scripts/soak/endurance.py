"""Many answers in a row, each on a new document. Once the caches are full, nothing may grow."""

from pathlib import Path
from typing import Any

from .servers import Bench, Server, call, require, wait_for

CACHE_MIB = 16


def use_after(server: Server, answers: int) -> dict[str, float]:
    wait_for("the jobs", lambda: len(server.logged("answered")) == answers)
    return {
        "memory_mib": round(server.status("VmRSS") / 1024, 1),
        "files": len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())),
        "threads": server.status("Threads"),
        "kv_on_disk_mib": round(sum(file.stat().st_size for file in (server.folder / "kv").iterdir()) / 2**20, 1),
    }


def run(bench: Bench, share: float) -> dict[str, Any]:
    database, count = bench.sqlite(), 4 * round(500 * share)
    key = bench.key(database, "only", "--rate", "1000000")
    server = bench.serve(database, bench.tiny_model, f"--kv-memory {CACHE_MIB} --kv-disk {CACHE_MIB}")
    samples = {}
    for number in range(1, count + 1):
        text = " ".join(f"Clause {clause} of contract {number} binds both parties." for clause in range(30))
        mode = [{}, {"stream": True}, {"background": True}, {"store": False}][number % 4]
        request = {"question": "Who is bound?", "documents": [{"text": text}], "max_tokens": 200, **mode}
        reply = call(server.port, "POST", "/v1/answers", request, key | {"Idempotency-Key": str(number)})
        require(reply.status in (200, 202), f"answer {number} gave {reply}")
        if number % (count // 4) == 0:
            samples[number] = use_after(server, number)
    early, late = samples[count // 4], samples[count]
    require(late["memory_mib"] <= 1.1 * early["memory_mib"] + 8, f"the memory grew: {samples}")
    # The pools of connections and threads come and go by a few.
    require(all(late[name] <= early[name] + 8 for name in ("files", "threads")), f"handles grew: {samples}")
    require(0 < late["kv_on_disk_mib"] <= CACHE_MIB, f"the KV on disk is not within its limit: {samples}")
    return {"after": samples}
