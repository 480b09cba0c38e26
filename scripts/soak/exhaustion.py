"""A full disk, idle connections and a flood of uploads. Nothing that was acknowledged may be lost."""

import contextlib
import shlex
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .servers import Bench, Server, call, listed, require

MIB = 1 << 20
DISK_MIB = 64
OPEN_FILES = 256
HEADER_SECONDS = 30
# The bodies under way may hold 512 MiB. Parsing copies some of them.
FLOOD_MEMORY_MIB = 1280


def text_of(number: int, size: int) -> str:
    sentence = f"A clause of contract {number} binds both parties. "
    return sentence * (size // len(sentence))


def require_whole(server: Server, texts: dict[str, str]) -> None:
    stored = {document["id"] for document in listed(server.port, "documents")}
    require(stored == texts.keys(), f"{len(texts)} documents were acknowledged, and {len(stored)} are stored")
    for name, text in texts.items():
        require(call(server.port, "GET", f"/v1/documents/{name}/text").body == text, f"{name} has changed")


def full_disk(bench: Bench, _share: float) -> dict[str, Any]:
    """Needs `unshare` and user namespaces. First saved KV fills the disk, then uploads do."""
    disk = bench.folder / "disk"
    disk.mkdir()
    mount = f'mount -t tmpfs -o size={DISK_MIB}m none {shlex.quote(str(disk))} && exec "$@" --data-dir "$0"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(disk)]
    server = bench.serve(f"sqlite://{disk}/ear.sqlite", bench.tiny_model, wrapper=wrapper)
    kv, texts = Path(f"/proc/{server.process.pid}/root{disk}/kv"), {}

    saved = 0
    while len(list(kv.iterdir())) == saved:
        saved += 1
        text = text_of(saved, 6000)
        request = {"question": "Who?", "documents": [{"text": text}], "reading": "whole", "max_tokens": 1}
        reply = call(server.port, "POST", "/v1/answers", request)
        require(reply.status == 200 and "not stored" not in str(reply.body["warnings"]), f"KV took the room: {reply}")
        texts[reply.body["document_ids"][0]] = text
    kv_mib = sum(file.stat().st_size for file in kv.iterdir()) / MIB

    uploads = []
    for size in (MIB, MIB // 8):
        while (reply := call(server.port, "POST", "/v1/documents", {"text": text_of(len(texts), size)})).status == 201:
            texts[reply.body["id"]] = text_of(len(texts), size)
            uploads.append(reply.body["id"])
        require(reply.status == 503 and reply.body["code"] == "disk_full", f"the full disk gave {reply}")
    require(not list(kv.iterdir()), "an upload was refused while KV was kept")
    require(call(server.port, "GET", "/readyz").status == 503, "the server says that it is ready on a full disk")
    require_whole(server, texts)

    for name in uploads[:8]:
        require(call(server.port, "DELETE", f"/v1/documents/{name}").status == 204, "a deletion failed")
        del texts[name]
    reply = call(server.port, "POST", "/v1/documents", {"text": text_of(0, MIB)})
    require(reply.status == 201 and server.is_ready(), f"deleting made no room: {reply}")
    require_whole(server, texts | {reply.body["id"]: text_of(0, MIB)})
    return {"disk_mib": DISK_MIB, "kv_mib": round(kv_mib), "uploads_until_full": len(uploads), "lost": 0}


def idle(bench: Bench, share: float) -> dict[str, Any]:
    wrapper = ["sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "sh"]
    server = bench.serve(bench.sqlite(), bench.tiny_model, wrapper=wrapper)
    before, slowest = server.status("VmRSS"), 0.0
    with contextlib.ExitStack() as connections:
        for number in range(max(OPEN_FILES, round(900 * share))):
            last = connections.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=120))
            last.sendall(b"GET /healthz HTTP/1.1\r\nHo" * (number % 2))
            if number % 300 == 0:
                slowest = max(slowest, call(server.port, "GET", "/healthz").seconds)
        began = time.monotonic()
        replies = [call(server.port, "GET", "/healthz"), call(server.port, "POST", "/v1/documents", b"Still here.")]
        slowest = max(slowest, *(reply.seconds for reply in replies))
        require([reply.status for reply in replies] == [200, 201] and slowest < 5, f"idle ones kept out: {replies}")
        growth = (server.status("VmRSS") - before) / 1024
        with contextlib.suppress(ConnectionError):
            last.makefile("rb").read()
        closed = time.monotonic() - began
    require(closed < HEADER_SECONDS + 10, f"an idle connection stayed open for {closed:.0f} s")
    require(growth < 64, f"idle connections took {growth:.0f} MiB")
    return {"slowest_reply_seconds": round(slowest, 2), "closed_after_seconds": round(closed), "mib": round(growth)}


def flood(bench: Bench, share: float) -> dict[str, Any]:
    """With no key. Each body is mostly markup, so that it is large and yet quick to index."""
    server, clients = bench.serve(bench.sqlite(), bench.tiny_model), max(20, round(64 * share))
    padding = b"<!--" + b" " * 40 * MIB + b"-->"

    def upload(number: int) -> tuple[int, Any]:
        reply = call(server.port, "POST", "/v1/documents", b"<html><p>%d.</p>" % number + padding)
        return reply.status, reply.body

    with ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(upload, range(clients)))
    statuses, peak = Counter(status for status, _ in replies), server.status("VmHWM") // 1024
    require(statuses.keys() == {201, 429}, f"some uploads must be stored, and the others told to wait: {statuses}")
    require(peak < FLOOD_MEMORY_MIB, f"the flood took {peak} MiB")
    require_whole(server, {body["id"]: f"{at}." for at, (status, body) in enumerate(replies) if status == 201})
    return {"sent_mib": 40 * clients, "statuses": statuses, "peak_memory_mib": peak, "lost": 0}
