"""The fields that both trainers' configs have. Each field is a command-line flag and a keyword."""

from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, cast, get_origin

from nprl.envs.env_kwargs import format_env_kwargs, normalize_env_kwargs
from nprl.errors import UserError, check_number, format_flag


def option(
    default: Any,
    help: str,
    low: float = 0,
    high: float = 1,
    choices: tuple[str, ...] = (),
    methods: str = "",
) -> Any:
    """A config field with its help text, its valid values, and the only methods that use it.

    If `default` is MISSING, each subclass sets the default.
    """
    metadata = {"help": help, "range": (low, high), "choices": choices, "methods": methods.split()}
    return field(default=default, metadata=metadata)


@dataclass(kw_only=True)
class Config:
    trainer: ClassVar[str]

    env: str = option("", "Gymnasium id, or module:Id for a custom environment")
    env_kwargs: dict[str, Any] = field(
        default_factory=dict,
        metadata=option(None, "arguments of the environment's constructor").metadata,
    )
    obs: str = option("", "feature extractor: objects, pixels or diff on Atari, flat elsewhere")
    seed: int = option(0, "random seed; it determines the whole run", 0, 2**32 - 1)
    steps: int = option(MISSING, "environment steps, summed over all environments", 1, 10**12)
    envs: int = option(32, "number of parallel environments", 1, 256)
    time_limit: int = option(0, "maximum steps per episode; 0 keeps the environment's", 0, 10**8)
    gamma: float = option(0.99, "discount factor")
    hit_reward: float = option(0.0, "ball games: extra reward for returning the ball", -100, 100)
    ball: str = option(
        "fast",
        "ball games' actions: fast holds FIRE, which accelerates hits; any keeps all of them",
        choices=("fast", "slow", "any"),
    )
    lr: float = option(MISSING, "Adam's initial learning rate; it decays linearly to 0", 1e-12)
    width: int = option(MISSING, "units in each hidden layer", 1, 10**6)
    depth: int = option(MISSING, "number of hidden layers", 0, 100)
    reward_exponent: float = option(0.0, "Atari: train on sign(r) |r|^X; 0 is the sign alone")
    reward_rms: float = option(0.0, "scale nonzero rewards to this RMS; 0 disables it", 0, 10**6)
    novelty_bonus: float = option(0.0, "flat features: reward for rarely visited states", 0, 10**6)
    bonus_fraction: float = option(1.0, "fraction of the run in which bonuses decay to 0", 1e-6)
    max_grad_norm: float = option(10.0, "maximum L2 norm of the gradient", 1e-12, 10**12)

    @classmethod
    def get_options(cls) -> dict[str, Field[Any]]:
        """The fields as `option` declared them, even if a subclass overrides the default."""
        return {f.name: f for f in (*fields(Config), *fields(cls)) if f.metadata}

    def __post_init__(self) -> None:
        self.env_kwargs = normalize_env_kwargs(self.env_kwargs)
        for name, f in self.get_options().items():
            value, choices, field_type = (
                getattr(self, name),
                f.metadata["choices"],
                get_origin(f.type) or cast(type, f.type),
            )
            if field_type in (int, float):
                setattr(self, name, check_number(name, value, field_type, *f.metadata["range"]))
            elif not isinstance(value, field_type) or (choices and value not in choices):
                expected = " or ".join(choices) or f"a {field_type.__name__}"
                raise UserError(f"{format_flag(name)} is {value!r}; use {expected}")

    @property
    def method(self) -> str:
        """The name of the method that the fields select, as in run names."""
        raise NotImplementedError

    @property
    def method_label(self) -> str:
        """`method` with its variations, whether a flag or a preset selects them."""
        return f"{self.method} with novelty bonus" if self.novelty_bonus else self.method

    @property
    def env_label(self) -> str:
        return " ".join([self.env, *format_env_kwargs(self.env_kwargs)])

    def get_used_settings(self) -> dict[str, Any]:
        """The fields that affect this method. Two runs with equal ones are the same run."""
        methods = {name: f.metadata["methods"] for name, f in self.get_options().items()}
        return {k: x for k, x in vars(self).items() if self.method in (methods[k] or [self.method])}

    def get_output_sizes(self, action_count: int) -> dict[str, int]:
        """The number of outputs of each network that this method trains."""
        return {}

    def get_layer_sizes(self, input_size: int, output_size: int) -> list[int]:
        return [input_size, *[self.width] * self.depth, output_size]
