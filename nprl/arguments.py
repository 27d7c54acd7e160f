"""The commands and their flags."""

from argparse import SUPPRESS, Action, ArgumentParser
from typing import Any, NoReturn

from nprl.algorithms import CONFIG_CLASSES
from nprl.envs.env_kwargs import parse_env_kwarg
from nprl.errors import UserError, format_flag
from nprl.experiments.studies import STUDIES
from nprl.games import GAME_TITLES, GAMES
from nprl.training.presets import DEFAULT_ENVS

TRAINER_HELP = {"pg": "REINFORCE, actor-critic or PPO", "dqn": "DQN or Double DQN"}
RUN_HELP = "a run directory, an .npz file, " + ", ".join(f"{name}, rule:{name}" for name in GAMES)


class Parser(ArgumentParser):
    """Omits absent flags from the result, so that presets or saved values can apply."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(argument_default=SUPPRESS, allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see --help")


def parse_integer(text: str) -> float:
    """Also accepts 3e6 and 3_000_000. A fraction is passed on, for the config to reject."""
    return int(number) if (number := float(text)).is_integer() else number


def parse_boolean(text: str) -> bool:
    return bool(["no", "yes"].index(text.lower()))


class EnvKwargsAction(Action):
    """Parses KEY=VALUE pairs. Repeated flags merge, except in a sweep, where each is a variant."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        env_kwargs = dict(map(parse_env_kwarg, values))
        if self.const == "sweep":
            vars(namespace).setdefault(self.dest, []).append(env_kwargs)
        else:
            vars(namespace).setdefault(self.dest, {}).update(env_kwargs)


ENV_KWARGS: dict[str, Any] = {"action": EnvKwargsAction, "nargs": "+", "metavar": "KEY=VALUE"}
INTEGER: dict[str, Any] = {"type": parse_integer, "metavar": "N"}
FLOAT: dict[str, Any] = {"type": float, "metavar": "X"}
SWITCH: dict[str, Any] = {"action": "store_true"}
KWARGS_BY_TYPE: dict[Any, dict[str, Any]] = {bool: SWITCH, int: INTEGER, float: FLOAT, str: {}}
BOOLEAN_LIST: dict[str, Any] = {"type": parse_boolean, "nargs": "*", "metavar": "yes|no"}


def add_config_flags(parser: ArgumentParser, trainer: str, multiple_values: bool = False) -> None:
    """Adds a flag for each field of the trainer's config."""
    # Importing tyro or simple-parsing for this loop would add 16% to the start-up time.
    parser.set_defaults(trainer=trainer)
    group = parser.add_argument_group(
        "settings",
        f"The defaults are in nprl/algorithms/{trainer}.py, and those for other methods and "
        "environments in nprl/training/presets.py. A run's config.json has the values it used.",
    )
    for name, field in CONFIG_CLASSES[trainer].get_options().items():
        choices, methods = field.metadata["choices"], ", ".join(field.metadata["methods"])
        kwargs = {"choices": choices} if choices else KWARGS_BY_TYPE.get(field.type, ENV_KWARGS)
        if multiple_values and kwargs is ENV_KWARGS:
            kwargs = ENV_KWARGS | {"const": "sweep"}
        elif multiple_values:
            kwargs = BOOLEAN_LIST if field.type is bool else kwargs | {"nargs": "+"}
        if not (multiple_values and name == "seed"):  # a sweep has --seeds
            help_text = field.metadata["help"] + (f" ({methods})" if methods else "")
            group.add_argument(format_flag(name), help=help_text, **kwargs)


Flags = dict[str, tuple[str, dict[str, Any]]]  # help text and add_argument keywords, by flag

AGENT_FLAGS: Flags = {
    "run": (RUN_HELP, {"metavar": "RUN"}),
    "--seed": ("evaluation seed (default: 0)", INTEGER),
    "--env": ("an id or module:Id to use instead of the training environment", {"metavar": "ID"}),
    "--env-kwargs": ("environment arguments, in addition to the stored ones", ENV_KWARGS),
}
THREADS_FLAG: Flags = {
    "--threads": (
        "emulator threads; results do not depend on them (default: one per core)",
        INTEGER,
    )
}
TRAIN_FLAGS: Flags = THREADS_FLAG | {
    "--out": ("a new run directory (default: under runs/)", {"metavar": "DIR"}),
    "--resume": ("resume a run; a larger --steps extends it", {"metavar": "DIR"}),
    "--minutes": ("save and stop after this time", FLOAT),
    "--save-every": ("seconds between checkpoints (default: 60)", FLOAT),
    "--eval-episodes": (
        "evaluation episodes after training (default: 30, or fewer for a short run)",
        INTEGER,
    ),
    "--quiet": ("print only errors and warnings", SWITCH),
}
SWEEP_FLAGS: Flags = {
    "--seeds": ("train seeds 0 to N − 1 (default: 3)", INTEGER),
    "--out": ("output directory (default: runs/sweep)", {"metavar": "DIR"}),
    "--workers": ("concurrent local runs (default: one per core)", INTEGER),
    "--scheduler": ("train on this Dask cluster", {"metavar": "ADDRESS"}),
}
# Each handler is imported on use, so that a command loads only the modules that it needs.
COMMANDS: dict[str, tuple[str, str, Flags]] = {
    "eval": (
        "score an agent on evaluation episodes",
        "inference.eval_command:run_eval",
        AGENT_FLAGS
        | THREADS_FLAG
        | {
            "--episodes": (
                "number of episodes; more give a smaller standard error (default: 30)",
                INTEGER,
            ),
            "--deterministic": ("always take the likeliest or highest-valued action", SWITCH),
            "--homework": (f"run the homework's test, for {GAME_TITLES}", SWITCH),
            "--json": ("print the result as JSON", SWITCH | {"dest": "as_json"}),
        },
    ),
    "watch": (
        "show an agent's features and outputs",
        "visualization.watch:watch",
        AGENT_FLAGS
        | {
            "--gif": ("write a GIF instead of opening a window", {"metavar": "FILE"}),
            "--stages": ("show an early, a middle and the final snapshot together", SWITCH),
            "--steps": ("maximum number of steps (default: the whole episode)", INTEGER),
            "--fps": ("steps per second, 1 to 50 (default: 25; Atari runs at 15)", FLOAT),
        },
    ),
    "plot": (
        "plot the learning curves of runs",
        "visualization.plot:run_plot",
        {
            "runs": (
                "run directories, their parents, or CSV files",
                {"metavar": "RUN", "nargs": "+"},
            ),
            "--out": ("a .png, .svg or .pdf (default: plot.png)", {"metavar": "FILE"}),
            "--x": ("the x axis (default: steps)", {"choices": ["steps", "episodes", "time"]}),
            "--diagnostics": ("plot entropy, losses, values and gradient norm", SWITCH),
        },
    ),
    "study": (
        "train and compare runs for one of the predefined questions",
        "experiments.study_command:run_study",
        SWEEP_FLAGS
        | {
            "name": (
                " ".join(f"{name}: {study.question}" for name, study in STUDIES.items()),
                {"metavar": "NAME", "choices": STUDIES},
            ),
            "--out": ("output directory (default: runs/studies)", {"metavar": "DIR"}),
            "--seeds": ("training seeds for each variant (default: the study's own)", INTEGER),
            "--steps": ("steps of each run (default: the study's own)", INTEGER),
        },
    ),
    "check": (
        "check exercises, or all of the math after an edit",
        "checks.feedback:run_check_command",
        {
            "names": ("exercise names (default: all)", {"metavar": "NAME", "nargs": "*"}),
            "--json": ("print the exercises' results as JSON", SWITCH | {"dest": "as_json"}),
        },
    ),
    "exercises": (
        "write a copy of nprl in which the math is left to implement",
        "checks.starter_code:run_exercises_command",
        {"directory": ("a new directory", {"metavar": "DIR"})},
    ),
    "grade": (
        "grade completed exercise copies; this runs their code and is no sandbox",
        "checks.grading:run_grade_command",
        {
            "directories": ("one for each submission", {"metavar": "DIR", "nargs": "+"}),
            "--out": ("a .csv file (default: grades.csv)", {"metavar": "FILE"}),
            "--timeout": ("seconds for each submission (default: 10)", FLOAT),
        },
    ),
}


def add_command(subparsers: Any, name: str, summary: str, handler: str, flags: Flags) -> Any:
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=f"nprl.{handler}")
    for flag, (help_text, kwargs) in flags.items():
        parser.add_argument(flag, help=help_text, **kwargs)
    return parser


def build_parser() -> ArgumentParser:
    parser = Parser(prog="nprl", description="Deep reinforcement learning in plain NumPy.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for trainer, methods in TRAINER_HELP.items():
        summary = f"train {methods} (on {DEFAULT_ENVS[trainer]} by default)"
        train = add_command(
            commands, f"train-{trainer}", summary, "training.train:train", TRAIN_FLAGS
        )
        add_config_flags(train, trainer)
    for name, command in COMMANDS.items():
        add_command(commands, name, *command)
    sweeps = add_command(
        commands, "sweep", "train every combination of the given values, over several seeds", "", {}
    ).add_subparsers(required=True, metavar="TRAINER")
    for trainer, methods in TRAINER_HELP.items():
        sweep = add_command(sweeps, trainer, methods, "experiments.sweep:run_sweep", SWEEP_FLAGS)
        add_config_flags(sweep, trainer, multiple_values=True)
    return parser
