#!/usr/bin/env python3
"""Compares EAR's prompt with the one that transformers makes, token by token.

cargo run --release --example prompt -- FOLDER FILE QUESTION | scripts/compare_prompt.py FOLDER
"""

import argparse
import json
import sys

from transformers import AutoTokenizer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a model's folder; it needs no weights")
    tokenizer = AutoTokenizer.from_pretrained(parser.parse_args().folder)

    agreements: list[bool] = []
    for line in sys.stdin:
        ours = json.loads(line)
        expected = tokenizer.apply_chat_template(
            ours["messages"], add_generation_prompt=True, enable_thinking=ours["thinking"], return_dict=False
        )
        agreements.append(expected == ours["tokens"])
        verdict = "the same" if agreements[-1] else "DIFFERENT"
        print(f"thinking={ours['thinking']}: {len(ours['tokens'])} and {len(expected)} tokens, {verdict}")
    return 0 if agreements and all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
