"""What the bridges to environments share: the trainer's JSON Lines (docs/training.md), and the papers' reward."""

import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

SUCCESS_REWARD = 10.0


@dataclass
class Reply:
    observation: str
    actions: list[str] = field(default_factory=list)
    done: bool = False
    success: bool = False
    milestone: bool = False


def command_in(message: str) -> str:
    """The last thing between <action> and </action>, or else the last line."""
    tagged: list[str] = re.findall(r"<action>(.*?)</action>", message, re.DOTALL)
    return " ".join((tagged or message.strip().splitlines() or [""])[-1].split())


def serve(reset: Callable[[int], Reply], step: Callable[[str], Reply]) -> None:
    """Answers until standard input ends."""
    # What a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        reply = reset(request["task"]) if request["type"] == "reset" else step(command_in(request["action"]))
        print(json.dumps(asdict(reply) | {"reward": SUCCESS_REWARD * reply.success}), file=replies, flush=True)
