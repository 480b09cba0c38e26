#!/usr/bin/env python3
"""TextWorld (Côté et al., 2018) as an environment for ear-trainer. Needs `pip install textworld`.

A task's number picks one of a folder's games, as `tw-make` writes them.
A new highest score is a milestone, and winning is success.
"""

import argparse
from pathlib import Path
from typing import Any

import textworld

from bridge import Reply, serve

WANTED = textworld.EnvInfos(admissible_commands=True, objective=True, description=True, score=True, won=True)
# The interpreter cuts a longer line.
LONGEST_COMMAND = 190


class Games:
    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self.game: Any = None
        self.best = 0

    def reset(self, task: int) -> Reply:
        if self.game:
            self.game.close()
        self.game = textworld.start(str(self.files[task % len(self.files)]), WANTED)
        state = self.game.reset()
        self.best = state.score
        return Reply(shown(f"{state.objective}\n{state.description}", state), state.admissible_commands)

    def step(self, command: str) -> Reply:
        # The interpreter has commands of its own, which write files or start the game again.
        verbs = {known.split()[0] for known in self.game.state.admissible_commands} | {"go", "take", "put", "open"}
        is_plain = command.replace(" ", "").replace("-", "").replace("'", "").isalnum() and command.isascii()
        words = command.lower().split()
        if not (is_plain and words[0] in verbs and "then" not in words and len(command) <= LONGEST_COMMAND):
            return Reply(shown("Nothing happens.", self.game.state), self.game.state.admissible_commands)
        state, score, done = self.game.step(command)
        before, self.best = self.best, max(score, self.best)
        # After the prompt comes the interpreter's status line.
        feedback = state.feedback.rsplit("\n>", 1)[0]
        return Reply(shown(feedback, state), state.admissible_commands, done, state.won, score > before)


def shown(text: str, state: Any) -> str:
    return f"{' '.join(text.split())}\nCommands: {', '.join(state.admissible_commands)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.glob("*.z8"))
    if not files:
        parser.error("the folder holds no .z8 game")
    games = Games(files)
    serve(games.reset, games.step)
