"""What the tests ask about."""

import base64
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "How much is the deposit?"
SENTENCES = ["The flat 😀 has two rooms.", "The security deposit is 900 euros.", "Pets are not allowed."]
LEASE = "\r\n".join(SENTENCES)
# About 7,000 tokens, which the model cannot read in two seconds on one thread.
ENDLESS = "Word upon word. " * 1750
PDF = base64.b64encode((Path(__file__).parents[1] / "compatible/lease.pdf").read_bytes()).decode()
PAGES = ["The flat has two rooms.", "", *SENTENCES[1:]]
