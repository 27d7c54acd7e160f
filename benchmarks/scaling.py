"""The time and memory of whole commands, at a usual size and at ten times that size."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from processes import BENCHMARKS_DIRECTORY, NPRL_COMMAND, create_empty_directory, measure_process

# Its argument is the number of components. A step costs almost nothing, so the time is nprl's.
NOISE_ENV_SCRIPT = """
import sys, gymnasium, numpy, nprl
observations = numpy.random.default_rng(0).random((100, int(sys.argv[1])))
class NoiseEnv(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(0, 1, observations.shape[1:], float)
    def reset(self, **_):
        self.index = 0
        return observations[0], {}
    def step(self, action):
        self.index += 1
        return observations[self.index], float(action), self.index == 99, False, {}
nprl.train_dqn(NoiseEnv, steps=20_000, out=sys.argv[2], eval_episodes=0, quiet=True)
"""


def build_plot_command(episode_count: int, directory: Path) -> list[Any]:
    episodes, path = np.arange(1, episode_count + 1), directory / "episodes.csv"
    rows = np.c_[2 * episodes, episodes / 5000, episodes, np.sin(episodes), episodes % 3 + 1]
    header = "step,seconds,episode,score,length"
    np.savetxt(path, rows, "%d,%.2f,%d,%.4f,%d", header=header, comments="")
    return [*NPRL_COMMAND, "plot", path, "--out", directory / "plot.png"]


def build_watch_command(step_count: int, directory: Path) -> list[Any]:
    return [*NPRL_COMMAND, "watch", "pong", f"--steps={step_count}", "--gif", directory / "a.gif"]


def build_grade_command(submission_count: int, directory: Path) -> list[Any]:
    submissions = [BENCHMARKS_DIRECTORY.parent] * submission_count  # nprl solves every exercise
    return [*NPRL_COMMAND, "grade", *submissions, "--out", directory / "grades.csv"]


def build_statistics_command(component_count: int, directory: Path) -> list[Any]:
    return [sys.executable, "-c", NOISE_ENV_SCRIPT, str(component_count), directory]


def build_cartpole_command(step_count: int, directory: Path, callback: str = "None") -> list[Any]:
    arguments = f"steps={step_count}, out={str(directory)!r}, eval_episodes=0, callback={callback}"
    code = f"import nprl; nprl.train_pg('CartPole-v1', actor_critic=True, quiet=True, {arguments})"
    return [sys.executable, "-c", code]


def build_callback_command(step_count: int, directory: Path) -> list[Any]:
    return build_cartpole_command(step_count, directory, "lambda info: None")


COMMANDS: dict[str, tuple[Callable[[int, Path], list[Any]], int, str]] = {
    "`plot` of a CSV file": (build_plot_command, 40_000, "episodes"),
    "`watch pong --gif`": (build_watch_command, 200, "steps"),
    "`grade`": (build_grade_command, 30, "solved copies"),
    "DQN for 20k steps of random observations": (build_statistics_command, 100, "components"),
    "actor-critic on CartPole": (build_cartpole_command, 20_000, "steps"),
    "the same with an empty callback": (build_callback_command, 20_000, "steps"),
}


def measure_scaling() -> Iterator[dict[str, str]]:
    for name, (build_command, size, unit) in COMMANDS.items():
        usual, large = (
            measure_process(build_command(n, create_empty_directory("scaling")))
            for n in (size, 10 * size)
        )
        yield {
            "command": name,
            "usual size": f"{size:,} {unit}",
            "at that size": str(usual),
            "at ten times that": str(large),
            "ratio of times": f"{large.seconds / usual.seconds:.1f}×",
        }
