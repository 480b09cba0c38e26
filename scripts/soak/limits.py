"""Each stated limit is passed, on a server with little memory, and must be refused soon and by name."""

import io
import socket
import subprocess
import time
import zipfile
from typing import Any

from .servers import ENVIRONMENT, Bench, Reply, call, require

MIB = 1 << 20
ADDRESS_SPACE = 4096 * MIB
SECONDS = 5
ENDLESS = {"question": "Why?", "documents": [{"text": "Word upon word. " * 8000}], "reading": "whole"}


def docx(paragraph: bytes, mebibytes: int) -> bytes:
    archive = io.BytesIO()
    package = zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED)
    relationship = '<Relationship Type="officeDocument" Target="word/document.xml"/>'
    package.writestr("_rels/.rels", f"<Relationships>{relationship}</Relationships>")
    with package, package.open("word/document.xml", "w") as part:
        part.write(b'<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>')
        for _ in range(mebibytes):
            part.write(paragraph * (MIB // len(paragraph)))
        part.write(b"</w:body></w:document>")
    return archive.getvalue()


def asking(**fields: Any) -> dict[str, Any]:
    return {"question": "Why?", "documents": [{"text": "Because."}], **fields}


def by_size() -> dict[str, tuple[str, Any, str]]:
    """By name: a route, a body that is over a default limit, and that limit as the refusal must give it."""
    text = "word " * (16 * MIB // 5 + 1)
    return {
        "text": ("/v1/answers", asking(documents=[{"text": text}]), "16777216"),
        "a text file": ("/v1/documents", text.encode(), "16777216"),
        "body": ("/v1/documents", b"a" * (64 * MIB + 1), "67108864"),
        "unpacked": ("/v1/documents", docx(b" ", 300), "268435456"),
        "documents": ("/v1/answers", asking(documents=[{"text": "a"}] * 1_000_000), "1000"),
        "title": ("/v1/documents", {"text": "a", "title": "t" * 10 * MIB}, "1000"),
        "question": ("/v1/answers", asking(question="q" * 10 * MIB), "32768"),
        "max_evidence": ("/v1/answers", asking(max_evidence=10**12), "100"),
        "max_turns": ("/v1/answers", asking(max_turns=10**12), "100"),
        "samples": ("/v1/answers", asking(samples=10**12), "16"),
        "quotes": ("/v1/verify", {"documents": [{"text": "a"}], "quotes": ["a"] * 1_000_000}, "1000"),
        "quoted text": ("/v1/verify", {"documents": [{"text": "a"}], "quotes": [text]}, "16777216"),
        "context": ("/v1/answers", asking(documents=[{"text": text[: 4 * MIB]}], reading="whole"), "139264"),
    }


def run(bench: Bench, _share: float) -> dict[str, Any]:
    database, seconds = bench.sqlite(), {}
    key = bench.key(database, "plain")
    flags = "--max-batch 1 --max-queue 0 --max-jobs 2 --kv-memory 256 --parse-timeout 1 --parse-memory 256"
    server = bench.serve(database, bench.tiny_model, flags, ADDRESS_SPACE)

    def refused(name: str, reply: Reply, words: str, wait: float = 0) -> None:
        require(reply.status >= 400 and words in str(reply.body), f"{name}: {reply}")
        require(reply.seconds < wait + SECONDS, f"{name}: the refusal took {reply.seconds:.1f} s")
        seconds[name] = round(reply.seconds - wait, 2)

    def post(path: str, body: Any, headers: dict[str, str] = key) -> Reply:
        return call(server.port, "POST", path, body, headers)

    def unfinished_request(head: str, body: bytes) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        connection.sendall(f"POST {head}\r\nAuthorization: {key['Authorization']}\r\n\r\n".encode() + body)
        return connection

    began, stalled = time.monotonic(), unfinished_request("/v1/documents HTTP/1.1\r\nContent-Length: 9", b"a")
    with stalled:
        text = stalled.makefile().read()
    refused("a pause", Reply(int(text.split()[1]), text, time.monotonic() - began), "30 seconds", wait=30)
    for name, (path, body, words) in by_size().items():
        refused(name, post(path, body), words)
    refused("a file's memory", post("/v1/documents", docx(b"<w:p/>", 200)), "memory")
    refused("a page", call(server.port, "GET", "/v1/answers?limit=201", headers=key), "200")
    refused("Idempotency-Key", post("/v1/answers", asking(), key | {"Idempotency-Key": "k" * 256}), "255")
    small = bench.key(database, "small", "--storage", "1", "--rate", "1")
    refused("storage", post("/v1/documents", b"word " * MIB, small), "1048576")
    refused("rate", post("/v1/answers", asking(), small), "a minute")
    post("/v1/answers", ENDLESS | {"background": True})
    refused("jobs", post("/v1/answers", asking(background=True)), "background jobs")
    waiting = b'{"question": "Why?", "documents": [{"text": "Because."}], "stream": true}'
    with unfinished_request(f"/v1/answers HTTP/1.1\r\nContent-Length: {len(waiting)}", waiting) as connection:
        connection.recv(1)
        refused("queue", post("/v1/answers", asking()), "queue")
    require(server.is_ready(), "the server did not survive")
    peak = server.status("VmHWM") // 1024
    server.kill()

    server = bench.serve(bench.sqlite(), bench.tiny_model, "--request-timeout 1 --kv-memory 256", ADDRESS_SPACE)
    refused("a request's time", post("/v1/answers", ENDLESS), "1 seconds", wait=1)
    server = bench.serve(bench.sqlite(), bench.tiny_model, "--parse-timeout 1 --parse-memory 3072")
    refused("a file's time", post("/v1/documents", docx(b"<w:p/>", 120)), "1 second", wait=1)
    began, command = time.monotonic(), [str(bench.binary), "ask", "/dev/zero", "--question", "Why?"]
    asked = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, timeout=60)
    refused("a file for ask", Reply(400 * asked.returncode, asked.stderr, time.monotonic() - began), "268435456")
    return {"seconds_to_refuse": seconds, "peak_memory_mib": peak}
