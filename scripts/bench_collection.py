"""Times a search and a listing of a large collection, beside the picker, on SQLite and on PostgreSQL.

scripts/with-postgres.sh python3 scripts/bench_collection.py target/release/ear-server

The text and the embedder are those of bench_search.py. The picker's time is what it adds to a search of one document.
Memory is the growth in the peak of a fresh server that only searches. It needs Linux, for /proc.
"""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench_search import SEARCHES, Prose, bench_with_embedder, wait_for_indexes
from soak.servers import Bench, Server, call, require

PICKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
COLUMNS = (
    "database | documents | text MB | first search ms | search ms | picker ms | memory MB | listing ms | at a tenth"
)


def milliseconds(server: Server, method: str, path: str, body: Any = None) -> float:
    reply = call(server.port, method, path, body)
    require(reply.status < 300, f"{path} gave {reply.body}"[:500])
    return 1000 * reply.seconds


def listing(server: Server) -> float:
    return statistics.median(milliseconds(server, "GET", "/v1/documents?collection=all") for _ in range(SEARCHES))


def searches(server: Server, queries: list[str], documents: list[dict[str, str]]) -> list[float]:
    return [milliseconds(server, "POST", "/v1/search", {"query": query, "documents": documents}) for query in queries]


def measure(bench: Bench, database: str, embedder: Path, texts: list[str], queries: list[str]) -> str:
    def upload(number: int) -> None:
        document = {"text": texts[number], "title": f"Contract {number}", "metadata": {"number": number}}
        milliseconds(server, "POST", "/v1/documents", document | {"collection": "all"})

    server, listings = bench.serve(database, bench.tiny_model, f"--embedder {embedder}"), []
    for part in (range(len(texts) // 10), range(len(texts) // 10, len(texts))):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(upload, part))
        wait_for_indexes(server)
        listings.append(listing(server))
    server.kill()

    server = bench.serve(database, bench.tiny_model, f"--embedder {embedder}")
    before = server.status("VmRSS")
    first, *later = searches(server, [queries[0], *queries], [{"collection": "all"}])
    memory = (server.status("VmHWM") - before) * 1024 / 1e6
    server.kill()

    alone = []
    for picker in ("none", PICKER):
        server = bench.serve(database, bench.tiny_model, f"--embedder {embedder} --picker {picker}")
        one = [{"id": call(server.port, "GET", "/v1/documents?limit=1").body["data"][0]["id"]}]
        alone.append(statistics.median(searches(server, queries, one)))
        server.kill()
    return (
        f"{len(texts)} | {sum(map(len, texts)) / 1e6:.0f} | {first:.0f} | {statistics.median(later):.0f} | "
        f"{alone[1] - alone[0]:.0f} | {memory:.0f} | {listings[1]:.1f} | {listings[0]:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="ear-server")
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--bytes", type=int, default=15_000, help="of each")
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    options, prose = parser.parse_args(), Prose()
    texts = [prose.text(options.bytes) for _ in range(options.documents)]
    queries = [prose.sentence() for _ in range(SEARCHES)]
    with bench_with_embedder(options.binary) as (bench, embedder):
        print(f"| {COLUMNS} |\n|{'---|' * len(COLUMNS.split('|'))}")
        for name, database in {"sqlite": bench.sqlite, "postgres": bench.postgres}.items():
            if options.only in (None, name):
                print(f"| {name} | {measure(bench, database(), embedder, texts, queries)} |", flush=True)


if __name__ == "__main__":
    main()
