"""Times a local engine through the server, and the peer on the same workload."""

import json
import os
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from asking import call, wait_until_indexed
from gpu.workload import CROWD, QUESTION, REPLY_TOKENS, SECOND_QUESTION, WARM_UP, Speed, Workload
from soak.servers import Bench, require, wait_for


def engine_speed(binary: Path, engine: str, work: Workload, folder: Path) -> Speed:
    with ExitStack() as cleanup:
        bench = Bench(binary, Path(work.model), folder, cleanup)
        flags = f"--engine {engine} --max-context {work.context}"
        flags += " --adapter none --embedder none --picker none --checker none"
        server = bench.serve(bench.sqlite(), work.model, flags)
        url = f"http://127.0.0.1:{server.port}"

        def upload(text: str) -> str:
            document: str = call("POST", f"{url}/v1/documents", {"text": text})["id"]
            wait_until_indexed(url, document)
            return document

        def ask(document: str, question: str) -> Any:
            body = {"question": question, "documents": [{"id": document}], "reading": "whole"}
            # Greedy replies of random weights can all end at once, for want of a quote.
            sampling = {"temperature": 1, "top_p": 1, "seed": zlib.crc32(question.encode()), "max_tokens": REPLY_TOKENS}
            return call("POST", f"{url}/v1/answers", body | sampling)

        def first_token(document: str, question: str) -> float:
            """The client's wait less the writing, so with HTTP, tokenising and the database."""
            started, reply = time.perf_counter(), ask(document, question)
            return float(time.perf_counter() - started - reply["timings"]["decode_ms"] / 1000)

        ask(upload(WARM_UP), QUESTION)
        document = upload(work.document)
        first, second = first_token(document, QUESTION), first_token(document, SECOND_QUESTION)
        started = time.perf_counter()
        with ThreadPoolExecutor(len(CROWD)) as clients:
            usages = [reply["usage"] for reply in clients.map(lambda question: ask(document, question), CROWD)]
        crowd = time.perf_counter() - started
        require(all(usage["prompt_tokens"] >= work.tokens for usage in usages), f"it read only {usages}")
        name = f"{engine} on {'cuda' if call('GET', f'{url}/readyz')['gpu'] else 'cpu'}"
        if engine == "native":
            wait_for("the KV to be saved", lambda: not any(server.folder.glob("kv/*.partial")))
            server.kill()
            server.start()
            wait_for("the server", server.is_ready)
            reply = ask(document, QUESTION)
            require(reply["usage"]["cached_tokens"] >= work.tokens, f"after a restart: {reply['usage']}")
            print(f"after a restart, the KV comes from the disk in {reply['timings']['prefill_ms']} ms", flush=True)
        return Speed(name, first, second, crowd, sum(usage["completion_tokens"] for usage in usages))


def peer_speed(work: Workload, reply_tokens: int, folder: Path) -> Speed:
    given, result = folder / "workload.json", folder / "peer.json"
    given.write_text(json.dumps(asdict(work)))
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, "-m", "gpu.peers", str(given), str(reply_tokens), str(result)]
    status = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}).returncode
    require(status == 0, f"the peer ended with status {status}")
    return Speed(**json.loads(result.read_text()))


def compare(binary: Path, engine: str, work: Workload, folder: Path) -> Iterator[str]:
    ours = engine_speed(binary, engine, work, folder)
    yield str(ours)
    # A reply of ours may end early, so the peer writes as many tokens as we did.
    peer = peer_speed(work, round(ours.written / len(CROWD)), folder)
    yield str(peer)
    yield (
        f"{engine}'s speed over the peer's: first question {peer.first / ours.first:.2f}x (aim 0.9x vLLM), "
        f"second {peer.second / ours.second:.2f}x (aim 1.2x vLLM), "
        f"{len(CROWD)} clients {ours.throughput / peer.throughput:.2f}x (ours counts forced tokens too)"
    )
