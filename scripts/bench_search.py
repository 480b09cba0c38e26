"""Times `POST /v1/search` up to the picker, on one large stored document and on many, each at three sizes.

python3 scripts/bench_search.py target/release/ear-server [--embedder MODEL] [--database-url URL] [--scales 0.1 1 10]

At scale 1 the documents are one of 15 MB, and 1,000 of 15 kB each. A request may name no more than 1,000, so a larger
scale makes them longer. Each case has a server that uploads and indexes, and a fresh one that only searches, whose
growth in peak memory is reported. Its first search reads the indexes from the database, and the others find them in
memory. It needs Linux, for /proc.
"""

import argparse
import itertools
import json
import math
import random
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from soak.servers import Bench, Server, call, require, wait_for

ROOT = Path(__file__).resolve().parent.parent
TINY_EMBEDDER = ROOT / "crates/model/tests/parity/fixtures/bert_embedder"
# That of the default embedder's vectors.
WIDTH = 384
TEXT_BYTES = 15_000_000
DOCUMENTS = 1000
SEARCHES = 9
# A virtual machine can take seconds to give out memory that it has not used lately, so one start says little.
STARTS = 5
VOCABULARY = 50_000
COLUMNS = "documents | text MB | passages | upload s | indexing s | first search ms | median ms | search memory MB"


class Prose:
    """Seeded sentences of made-up words, which are as unevenly common as those of real text."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        syllables = [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"]
        lengths = (1 if rank < 50 else self.random.randint(2, 4) for rank in range(VOCABULARY))
        self.words = ["".join(self.random.choices(syllables, k=length)) for length in lengths]
        self.weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(VOCABULARY)))

    def sentence(self) -> str:
        words = self.random.choices(self.words, cum_weights=self.weights, k=self.random.randint(8, 30))
        return " ".join(words).capitalize() + "."

    def text(self, size: int) -> str:
        paragraphs = []
        while size > 0:
            paragraphs.append(" ".join(self.sentence() for _ in range(self.random.randint(2, 8))) + "\n\n")
            size -= len(paragraphs[-1])
        return "".join(paragraphs)


def write_embedder(folder: Path) -> None:
    """The tests' tiny BERT, with vectors of a real size. To be quick, it reads only each sentence's first letter."""
    shutil.copytree(TINY_EMBEDDER, folder)
    config, tokenizer = (json.loads((folder / name).read_text()) for name in ("config.json", "tokenizer.json"))
    capitals = {"type": "Replace", "pattern": {"Regex": "[^A-Z]+"}, "content": " "}
    tokenizer["normalizer"] = {"type": "Sequence", "normalizers": [capitals, {"type": "Lowercase"}]}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps(config | {"hidden_size": WIDTH, "num_hidden_layers": 1}))

    weights = (folder / "model.safetensors").read_bytes()
    tensors = json.loads(weights[8 : 8 + struct.unpack("<Q", weights[:8])[0]])
    draw, header, data = random.Random(1), {}, b""
    for name in (name for name in tensors if name.startswith(("embeddings.", "encoder.layer.0."))):
        shape = [WIDTH if size == config["hidden_size"] else size for size in tensors[name]["shape"]]
        mean, spread = float(name.endswith("LayerNorm.weight")), 1 if "word_embeddings" in name else 0.02
        values = b"".join(struct.pack("<f", draw.gauss(mean, spread)) for _ in range(math.prod(shape)))
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    index = json.dumps(header).encode()
    index += b" " * (-len(index) % 8)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(index)) + index + data)


@contextmanager
def bench_with_embedder(binary: Path) -> Iterator[tuple[Bench, Path]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        model, embedder = Path(folder, "model"), Path(folder, "embedder")
        write_embedder(embedder)
        subprocess.run([sys.executable, ROOT / "tests/clients/tiny.py", model], check=True)
        yield Bench(binary.resolve(), model, Path(folder), cleanup), embedder


def upload(server: Server, text: str) -> tuple[str, int]:
    """The document's id, and its number of passages."""
    reply = call(server.port, "POST", "/v1/documents", text.encode(), {"Content-Type": "text/plain"})
    require(reply.status == 201, f"an upload failed: {reply.body}")
    return reply.body["id"], reply.body["index_progress"]["total"]


def wait_for_indexes(server: Server) -> None:
    while "\near_documents_pending 0\n" not in (metrics := call(server.port, "GET", "/metrics").body):
        require("\near_index_failures_total 0\n" in metrics, "the indexing failed")
        time.sleep(0.2)


def search(server: Server, query: str, ids: list[str]) -> float:
    """In milliseconds."""
    reply = call(server.port, "POST", "/v1/search", {"query": query, "documents": [{"id": one} for one in ids]})
    require(reply.status == 200 and reply.body["passages"] and not reply.body["warnings"], f"{reply.body}"[:500])
    return 1000 * reply.seconds


def measure(bench: Bench, database: str, embedder: str, count: int, size: int) -> str:
    prose = Prose()
    texts = [prose.text(size // count) for _ in range(count)]
    total = sum(map(len, texts))
    server = bench.serve(database, bench.tiny_model, f"--embedder {embedder} --picker none --max-text-bytes {total}")
    started = time.monotonic()
    ids, passages = zip(*(upload(server, text) for text in texts), strict=True)
    uploaded = time.monotonic()
    wait_for_indexes(server)
    indexed = time.monotonic()

    firsts = []
    for _ in range(STARTS):
        server.kill()
        server.start()
        wait_for("the server", server.is_ready)
        before = server.status("VmRSS")
        firsts.append(search(server, prose.sentence(), list(ids)))
    times = [search(server, prose.sentence(), list(ids)) for _ in range(SEARCHES)]
    memory = (server.status("VmHWM") - before) * 1024 / 1e6
    for one in ids:
        call(server.port, "DELETE", f"/v1/documents/{one}")
    server.kill()
    return (
        f"{count} | {total / 1e6:.1f} | {sum(passages)} | {uploaded - started:.1f} | {indexed - uploaded:.1f} | "
        f"{statistics.median(firsts):.0f} | {statistics.median(times):.0f} | {memory:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="ear-server")
    parser.add_argument(
        "--embedder", help="by default one with random weights, which is quick but has full-size vectors"
    )
    parser.add_argument("--database-url", help="of an empty database; by default a new SQLite file for each case")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1, 10])
    options = parser.parse_args()
    with bench_with_embedder(options.binary) as (bench, embedder):
        print(f"| {COLUMNS} |\n|{'---|' * len(COLUMNS.split('|'))}")
        for is_many, scale in itertools.product([False, True], options.scales):
            count = max(1, round(DOCUMENTS * min(scale, 1))) if is_many else 1
            database = options.database_url or bench.sqlite()
            row = measure(bench, database, options.embedder or str(embedder), count, round(TEXT_BYTES * scale))
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
