#!/usr/bin/env python3
"""Rewrites the Parquet and ZIP files that the trainer's tests read, in the hub's layouts. Needs pyarrow."""

import json
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet

FOLDER = Path(__file__).parent.parent / "trainer" / "tests" / "fixtures"
FERRY = ["The ferry sails to Olvmere.", " It leaves at noon."]
TOWN = ["Olvmere is a port.", " It has 900 houses."]
HOPS = {"question": "How many houses has the town that the ferry sails to?", "answer": "900"}
WHEN = "When does the ferry leave?"


def page(text: list[str]) -> dict[str, str]:
    return {"title": text[0], "text": "".join(text)}


def main() -> None:
    squad = {"title": "Ferry", "context": "".join(FERRY)}
    seal = {"question": WHEN, "answer": "noon", "canary": ""}
    sets: dict[str, list[object]] = {
        "squad2": [
            {**squad, "id": "a", "question": WHEN, "answers": {"text": ["noon"], "answer_start": [41]}},
            {**squad, "id": "b", "question": "Who built it?", "answers": {"text": [], "answer_start": []}},
        ],
        "hotpotqa": [
            {
                **HOPS,
                "id": "a",
                "supporting_facts": {"title": ["Ferry", "Olvmere"], "sent_id": [0, 1]},
                "context": {"title": ["Olvmere", "Ferry"], "sentences": [TOWN, FERRY]},
            }
        ],
        "2wiki": [
            {
                **HOPS,
                "_id": "a",
                "supporting_facts": json.dumps([["Ferry", 0], ["Olvmere", 1]]),
                "context": json.dumps([["Olvmere", TOWN], ["Ferry", FERRY]]),
                "evidences": json.dumps([["Ferry", "destination", "Olvmere"]]),
            }
        ],
        "longseal": [
            {**seal, "golds": [page(FERRY)], "30_docs": [page(TOWN)]},
            {**seal, **HOPS, "golds": [page(FERRY), page(TOWN)], "30_docs": []},
        ],
        "seal-0": [seal],
    }
    for name, rows in sets.items():
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), FOLDER / f"{name}.parquet", store_schema=False)
    line = {"_id": "a", "input": WHEN, "context": "".join(FERRY), "answers": ["noon"], "all_classes": None}
    with zipfile.ZipFile(FOLDER / "longbench.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("data/qasper.jsonl"), json.dumps(line), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
