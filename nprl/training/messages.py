"""The text that a training run prints."""

import shutil
import sys

from nprl.algorithms.config import Config
from nprl.algorithms.dqn import DQNConfig
from nprl.console import is_notebook, join_command
from nprl.envs.env_kwargs import format_env_kwargs, may_name_resource
from nprl.training.driver import TrainingRun


def describe_run(run: TrainingRun) -> str:
    config, algorithm = run.algorithm.config, run.algorithm
    sizes = next(iter(algorithm.networks.values())).sizes
    lines = [
        f"Training {config.method_label} on {config.env_label}: {config.obs} features, network "
        f"{'-'.join(map(str, sizes))}, {config.steps:,} steps, gamma {config.gamma:g}, "
        f"seed {config.seed}."
    ]
    if algorithm.extractor.max_pool:
        lines.append("This game flickers, so each screen combines two frames: see Agent.make_env.")
    if config.novelty_bonus:
        lines.append("Scores exclude the novelty bonus, and --novelty-bonus 0 disables it.")
    if isinstance(config, DQNConfig):
        lines.append(f"Training scores include {config.epsilon:.1%} or more random actions.")
    if (buffer := algorithm.replay_buffer) is not None:
        megabytes = buffer.nbytes / 1e6
        lines.append(f"Replay: {buffer.capacity:,} transitions, {megabytes:,.0f} MB when full.")
    lines.append(f"Writing to {run.directory}. Ctrl-C saves and stops.")
    if algorithm.steps >= config.steps:
        lines.append("This run is complete; a larger --steps would extend it.")
    elif algorithm.steps:
        lines.append(f"Resuming at step {algorithm.steps:,}. The environments start new episodes.")
    return "\n".join(lines)


def describe_missing_updates(config: Config) -> str:
    cause, flags = "it collected less than one batch", "--envs or --batch"
    if config.trainer == "dqn":
        cause, flags = "it ended during the warm-up", "--envs or --warmup"
    elif config.method == "reinforce":
        cause = "too few episodes finished to fill one batch"
    return f"this run made no update, because {cause}; raise --steps, or lower {flags}"


def describe_shortened_evaluation(
    run: TrainingRun, max_steps: float, unfinished_count: int, stopped_count: int
) -> str:
    stopped = f", {stopped_count} of which count with their score so far" if stopped_count else ""
    return (
        f"the evaluation stopped after {max_steps:,} steps with {unfinished_count} episodes "
        f"unfinished{stopped}; for all of them: {format_command(run, 'eval')}"
    )


def format_command(run: TrainingRun, command: str, *flags: str) -> str:
    """A command for this run that works when pasted, even outside an activated venv."""
    env_kwargs = run.algorithm.config.env_kwargs
    repeated = {key: x for key, x in env_kwargs.items() if may_name_resource(x, key)}
    is_function = not isinstance(run.factory.source, str)
    if is_function or is_notebook():
        function = command.replace("-", "_").replace("eval", "evaluate")
        keywords = [f"{'resume=' if flags else ''}{str(run.directory)!r}"]
        if ":" in run.factory.name:
            keywords.append("env=your_factory" if is_function else f"env={run.factory.name!r}")
        keywords += [f"env_kwargs={repeated!r}"] if repeated else []
        return f"nprl.{function}({', '.join(keywords)})"
    python = "python" if shutil.which("python") == sys.executable else sys.executable
    arguments = [python, "-m", "nprl", command, *flags, str(run.directory)]
    arguments += ["--env", run.factory.name] if ":" in run.factory.name else []
    arguments += ["--env-kwargs", *format_env_kwargs(repeated)] if repeated else []
    return join_command(arguments)
