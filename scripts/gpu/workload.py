"""A long document and questions on it, sized for what an engine takes of a model."""

from dataclasses import dataclass
from typing import Any

from transformers import AutoConfig, AutoTokenizer

FACT = "The deposit is 1,800 euros."
QUESTION = "How much is the deposit?"
SECOND_QUESTION = "What did the meter read first?"
CROWD = [f"{client + 1}. What did the meter read on day {client:05}?" for client in range(16)]
WARM_UP = "This is read first, so that no timing includes loading kernels.\n"
REPLY_TOKENS = 128
# Tokens of context for the instructions and their examples, the question and the reply.
ROOM = 3072


@dataclass
class Workload:
    model: str
    document: str
    tokens: int
    context: int
    # The `rope_parameters` that the native engine applies by itself at this context, if any.
    yarn: dict[str, Any] | None

    def __str__(self) -> str:
        scaling = f", YaRN factor {self.yarn['factor']}" if self.yarn else ""
        return f"a document of {self.tokens} tokens in a context of {self.context}{scaling}"


@dataclass
class Speed:
    """`first` and `second` are seconds to the first token; `crowd` is the seconds in which `written` tokens came."""

    name: str
    first: float
    second: float
    crowd: float
    written: int

    @property
    def throughput(self) -> float:
        return self.written / self.crowd

    def __str__(self) -> str:
        return (
            f"{self.name}: first question {self.first:.3f} s, second {self.second:.3f} s, {len(CROWD)} clients "
            f"{self.throughput:.1f} tokens/s ({self.written} in {self.crowd:.2f} s)"
        )


def log_of(days: int) -> str:
    lines = [f"On day {day:05} the meter read {day * 7919 % 9000 + 1000} units.\n" for day in range(days)]
    return "".join([*lines[: days // 2], FACT + "\n", *lines[days // 2 :]])


def sized(model: str, tokens: int, may_stretch: bool) -> Workload:
    """The longest document of at most `tokens` that the model's positions hold."""
    config, tokenizer = AutoConfig.from_pretrained(model), AutoTokenizer.from_pretrained(model)
    positions, rope, yarn = config.max_position_embeddings, config.rope_parameters, None
    if rope["rope_type"] == "yarn":
        positions = max(positions, int(rope["factor"] * rope["original_max_position_embeddings"]))
    elif may_stretch and (config.model_type, rope["rope_type"]) == ("smollm3", "default") and tokens + ROOM > positions:
        yarn = rope | {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": positions}
        positions *= 2
    context = min(tokens + ROOM, positions)

    def count(days: int) -> int:
        return len(tokenizer.encode(log_of(days), add_special_tokens=False, verbose=False))

    days = (context - ROOM) * 1000 // count(1000)
    while days > 0 and (found := count(days)) > context - ROOM:
        days = days * (context - ROOM) // found
    if days < 1:
        raise SystemExit(f"a context of {context} tokens, less {ROOM} for the question and reply, holds no document")
    return Workload(model, log_of(days), count(days), context, yarn)
