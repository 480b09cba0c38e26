#!/usr/bin/env python3
"""ScienceWorld (Wang et al., 2022) as an environment for ear-trainer. Needs `pip install scienceworld`, and Java.

A task's number picks one of the named tasks, and one of its training variations.
A new highest score is a milestone, and a score of 100 is success.
"""

import argparse

from scienceworld import ScienceWorldEnv

from bridge import Reply, serve


class World:
    def __init__(self, names: list[str], simplifications: str) -> None:
        # The trainer limits the turns.
        self.world = ScienceWorldEnv(envStepLimit=10**9)
        self.names = names or self.world.get_task_names()
        self.simplifications = simplifications
        self.variations: dict[str, list[int]] = {}
        self.best = 0

    def reset(self, task: int) -> Reply:
        turn, which = divmod(task, len(self.names))
        name = self.names[which]
        if name not in self.variations:
            self.world.load(name, 0, self.simplifications)
            self.variations[name] = list(self.world.get_variations_train())
        self.world.load(name, self.variations[name][turn % len(self.variations[name])], self.simplifications)
        observation, info = self.world.reset()
        self.best = info["score"]
        commands = ", ".join(self.world.get_possible_actions())
        return Reply(f"{info['taskDesc']}\nCommands: {commands}\n{observation}", sorted(info["valid"]))

    def step(self, command: str) -> Reply:
        observation, _, done, info = self.world.step(command)
        score, before = info["score"], self.best
        self.best = max(score, before)
        return Reply(observation, sorted(info["valid"]), done or score >= 100, score >= 100, score > before)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="such as find-living-thing [default: all 30]")
    parser.add_argument("--simplifications", default="", help="such as openDoors,teleportAction")
    arguments = parser.parse_args()
    world = World(arguments.tasks, arguments.simplifications)
    serve(world.reset, world.step)
