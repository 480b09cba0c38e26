#!/usr/bin/env python3
"""TextWorld (Côté et al., 2018) as an environment for ear-trainer. Needs `pip install textworld`.

A task's number picks one of a folder's games, as `tw-make` writes them, in the order of their names.
Winning is success. A milestone is a new highest score, or fewer moves left to win than at any turn before.
"""

import argparse
from pathlib import Path
from typing import Any

import textworld

from bridge import Reply, serve

WANTED = textworld.EnvInfos(
    admissible_commands=True, objective=True, description=True, score=True, won=True, policy_commands=True
)
# The interpreter cuts a longer line.
LONGEST_COMMAND = 190


class Games:
    def __init__(self, files: list[Path], lists_commands: bool) -> None:
        self.files, self.lists_commands = files, lists_commands
        self.game: Any = None
        self.best_score = self.fewest_moves = 0

    def reset(self, task: int) -> Reply:
        if self.game:
            self.game.close()
        self.game = textworld.start(str(self.files[task % len(self.files)]), WANTED)
        state = self.game.reset()
        self.best_score, self.fewest_moves = state.score, len(state.policy_commands)
        return Reply(self.shown(f"{state.objective}\n{state.description}", state), state.admissible_commands)

    def step(self, command: str) -> Reply:
        # The interpreter has commands of its own, which write files or start the game again.
        verbs = {known.split()[0] for known in self.game.state.admissible_commands} | {"go", "take", "put", "open"}
        is_plain = command.replace(" ", "").replace("-", "").replace("'", "").isalnum() and command.isascii()
        words = command.lower().split()
        if not (is_plain and words[0] in verbs and "then" not in words and len(command) <= LONGEST_COMMAND):
            return Reply(self.shown("Nothing happens.", self.game.state), self.game.state.admissible_commands)
        state, score, done = self.game.step(command)
        # A game that can no longer be won lists no moves either.
        moves = len(state.policy_commands) or self.fewest_moves
        is_milestone = score > self.best_score or moves < self.fewest_moves
        self.best_score, self.fewest_moves = max(score, self.best_score), min(moves, self.fewest_moves)
        # After the prompt comes the interpreter's status line.
        feedback = state.feedback.rsplit("\n>", 1)[0]
        return Reply(self.shown(feedback, state), state.admissible_commands, done, state.won, is_milestone)

    def shown(self, text: str, state: Any) -> str:
        commands = f"\nCommands: {', '.join(state.admissible_commands)}" if self.lists_commands else ""
        return " ".join(text.split()) + commands


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-commands", action="store_true", help="do not list them to a model that is held to them")
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.z8"))
    if not files:
        parser.error("the folder holds no .z8 game")
    games = Games(files, not options.no_commands)
    serve(games.reset, games.step)
