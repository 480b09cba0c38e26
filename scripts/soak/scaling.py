"""What a document of ten times the usual 128K tokens costs outside the model."""

import random
import string
from statistics import median
from typing import Any

from .servers import REAL_MODEL, Bench, call, require

USUAL_WORDS = 45_000
ROUNDS = 3
MOST_GROWTH = 15


def prose(words: int, draw: random.Random) -> str:
    """Made-up words, as unevenly frequent as a language's."""
    vocabulary = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 7))) for _ in range(20_000)]
    drawn = draw.choices(vocabulary, [1 / rank for rank in range(1, len(vocabulary) + 1)], k=words)
    return " ".join(" ".join(drawn[first : first + 15]).capitalize() + "." for first in range(0, words, 15))


def run(bench: Bench, _share: float) -> dict[str, Any]:
    port, draw = bench.serve(bench.sqlite(), REAL_MODEL, "--read-budget 512").port, random.Random(1)

    def costs(words: int) -> dict[str, float]:
        text = prose(words, draw)
        stored = call(port, "POST", "/v1/documents", text.encode())
        documents, sentences = [{"id": stored.body["id"]}], text.split(". ")
        quotes = [quote + " " * (number % 2) + "." for number, quote in enumerate(draw.sample(sentences, 100))]
        verified = call(port, "POST", "/v1/verify", {"documents": documents, "quotes": quotes})
        asked = call(port, "POST", "/v1/answers", {"question": quotes[0], "documents": documents, "max_tokens": 1})
        deleted = call(port, "DELETE", f"/v1/documents/{stored.body['id']}")
        require([verified.status, asked.status, deleted.status] == [200, 200, 204], "a request failed")
        in_model = asked.body["timings"]["prefill_ms"] + asked.body["timings"]["decode_ms"]
        return {
            "tokens": stored.body["tokens"],
            "store_ms": 1000 * stored.seconds,
            "verify_100_quotes_ms": 1000 * verified.seconds,
            "ask_ms": 1000 * asked.seconds - in_model,
            "delete_ms": 1000 * deleted.seconds,
        }

    rounds = [[costs(USUAL_WORDS * times) for times in (1, 10)] for _ in range(ROUNDS)]
    report = {}
    for name in rounds[0][0]:
        usual, tenfold = (median(pair[size][name] for pair in rounds) for size in (0, 1))
        report[name] = {"usual": round(usual), "tenfold": round(tenfold), "ratio": round(tenfold / usual, 1)}
    require(all(row["ratio"] <= MOST_GROWTH for row in report.values()), f"a cost grew too fast: {report}")
    return report
