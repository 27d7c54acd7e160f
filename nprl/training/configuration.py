"""From the user's overrides to a complete, validated config."""

from dataclasses import asdict, replace
from typing import Any

from nprl.algorithms import CONFIG_CLASSES
from nprl.algorithms.config import Config
from nprl.algorithms.dqn import DQNConfig
from nprl.algorithms.pg import PGConfig
from nprl.algorithms.replay_buffer import ReplayBuffer
from nprl.core.mlp import count_params
from nprl.envs.factory import EnvFactory, EnvSource
from nprl.errors import UserError, format_flag
from nprl.features.extractor import FeatureExtractor, create_extractor, resolve_encoder
from nprl.features.spaces import list_category_counts
from nprl.games import GAME_TITLES, GAMES
from nprl.resources import get_available_memory
from nprl.training.presets import DEFAULT_ENVS, merge_presets

MAX_DEFAULT_REPLAY_BYTES = 10**9


def validate_overrides(trainer: str, overrides: dict[str, Any]) -> Config:
    """The config without presets, after the checks that need no environment."""
    names = CONFIG_CLASSES[trainer].get_options()
    for name in overrides.keys() - names:
        raise UserError(f"{name!r} is not a setting of train_{trainer}; use {', '.join(names)}")
    return CONFIG_CLASSES[trainer](**overrides)


def create_config_and_factory(
    requested_config: Config, overrides: dict[str, Any], env: EnvSource | None
) -> tuple[Config, EnvFactory]:
    source = DEFAULT_ENVS[requested_config.trainer] if env is None else env
    factory = EnvFactory(
        source, requested_config.time_limit, env_kwargs=requested_config.env_kwargs
    )
    config = resolve_config(requested_config, overrides, factory)
    factory.apply_game_spec(config.ball)
    check_memory(config, create_extractor(config.obs, factory.spaces))
    return config, factory


def resolve_config(
    requested_config: Config, overrides: dict[str, Any], factory: EnvFactory
) -> Config:
    """Applies the presets to every field that is not in `overrides`."""
    method, game = requested_config.method, GAMES.get(factory.spaces.game)
    for name, field in requested_config.get_options().items():
        if name in overrides and (methods := field.metadata["methods"]) and method not in methods:
            raise UserError(
                f"{format_flag(name)} is for {' and '.join(methods)}, not {method}; omit it"
            )
    if requested_config.hit_reward and not game:
        raise UserError(f"only {GAME_TITLES} have a ball to hit; omit --hit-reward")
    if requested_config.ball == "slow" and not (game and "slow" in game.action_sets):
        raise UserError(f"{factory.name} has no action set for a slow ball; omit --ball")
    if requested_config.reward_exponent and not factory.spaces.game:
        raise UserError("only Atari rewards are compressed; omit --reward-exponent")
    if requested_config.novelty_bonus and factory.spaces.game:
        raise UserError("only flat features have visit counts; omit --novelty-bonus")
    obs, _ = resolve_encoder(requested_config.obs, factory.spaces)
    if obs == "objects" and requested_config.ball == "any":
        raise UserError(
            "the objects features encode three actions; omit --ball, or use --obs pixels"
        )
    settings = get_preset(requested_config, obs, factory) | overrides
    return replace(replace(requested_config, **settings), env=factory.name, obs=obs)


def get_preset(config: Config, obs: str, factory: EnvFactory) -> dict[str, Any]:
    spaces, tags = factory.spaces, {config.trainer, config.method, obs}
    if spaces.game:
        return merge_presets(tags | {spaces.game})
    category_counts = list_category_counts(spaces.layout)
    preset = merge_presets(tags | ({"discrete"} if all(category_counts) else set()))
    if "replay" in preset:
        row_size = ReplayBuffer(1, len(category_counts)).nbytes
        preset["replay"] = min(preset["replay"], MAX_DEFAULT_REPLAY_BYTES // row_size)
    return preset


def resolve_resumed_config(saved_config: Config, overrides: dict[str, Any]) -> Config:
    """The saved config. Only `steps` may be overridden, and only with a larger value."""
    saved, requested = asdict(saved_config), asdict(replace(saved_config, **overrides))
    if "env_kwargs" in overrides:  # the user may repeat only some of them
        requested["env_kwargs"] = saved["env_kwargs"] | requested["env_kwargs"]
    for name, value in requested.items():
        if name == "steps" and value < saved[name]:
            raise UserError(f"--steps can only extend this run; use {saved[name]:,} or more")
        if name != "steps" and value != saved[name]:
            raise UserError(
                f"{format_flag(name)} {value!r} conflicts with this run's {saved[name]!r}; "
                "omit the flag, or start a new run"
            )
    return replace(saved_config, steps=requested["steps"])


MEMORY_FLAGS = {
    "network": "--width or --depth",
    "replay": "--replay",
    "batch": "--batch or --envs",
    "episodes": "--horizon",
}


def check_memory(config: Config, extractor: FeatureExtractor) -> None:
    """Rejects a config that would not fit in memory, before it allocates any."""
    sizes = config.get_layer_sizes(extractor.size, len(extractor.spaces.actions) + 1)
    row_count = config.envs
    # In bytes. Two networks with Adam's moments and temporaries are 12 float32 per parameter.
    required = {"network": 12 * 4 * count_params(sizes)}
    if isinstance(config, DQNConfig):
        row_size = ReplayBuffer(1, extractor.feature_count, extractor.quantization_step).nbytes
        required["replay"] = config.replay * row_size
        row_count += config.batch + config.envs * config.n_step
    elif isinstance(config, PGConfig):
        row_count += config.batch
        if config.method == "reinforce":  # its batch ends with each environment's whole episode
            episode_rows = min(config.envs * config.horizon, config.steps)
            required["episodes"] = 4 * 4 * sum(sizes) * episode_rows
    required["batch"] = 4 * 4 * sum(sizes) * row_count
    total, available = sum(required.values()), get_available_memory()
    if total > available:
        largest = max(required, key=required.__getitem__)
        raise UserError(
            f"this run needs {total / 1e9:,.1f} GB of memory, mostly for its {largest}, and "
            f"{available / 1e9:,.1f} GB is available; lower {MEMORY_FLAGS[largest]}"
        )
