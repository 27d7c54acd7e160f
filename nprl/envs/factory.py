"""From an environment id or a factory function to environments and backends."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium
from ale_py import ALEInterface, LoggerMode
from ale_py.env import AtariEnv
from gymnasium.spaces import Discrete

from nprl.envs.backends import AleBackend, EnvBackend, GymnasiumBackend
from nprl.envs.env_kwargs import EnvKwargs
from nprl.envs.flicker import MaxPoolFrames, detect_flicker
from nprl.envs.naming import format_env_id, format_factory_name
from nprl.envs.wrappers import CheckedEnv, Env, NoopReset, check_api, get_time_limit, set_time_limit
from nprl.errors import UserError, format_exception
from nprl.features.spaces import SCREEN_WIDTH, EnvSpaces, get_layout
from nprl.games import GAMES

EnvSource = str | Callable[..., Env]

FALLBACK_TIME_LIMIT = 27_000  # as in Atari: 108,000 frames at 4 frames per step
MAX_ACTION_COUNT = 10_000
FRAME_LIMIT_KEY = "max_num_frames_per_episode"
ALE_VECTOR_KEYS = {"game", "frameskip", "repeat_action_probability", "full_action_space"}
IDS_WITHOUT_NOOPS = {
    spec.homework.env_id for spec in GAMES.values() if not spec.homework.noop_start
}

ALEInterface.setLoggerMode(LoggerMode.Error)  # no banner


def make_registered_env(env_id: str, kwargs: EnvKwargs) -> Env:
    try:
        with warnings.catch_warnings():  # the run prints the resolved id
            warnings.filterwarnings("ignore", message=".*(out of date|latest versioned)")
            return gymnasium.make(env_id, disable_env_checker=True, **kwargs)
    except gymnasium.error.DependencyNotInstalled as error:
        raise UserError(f"{env_id} needs another package. {format_exception(error)}") from error
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv, ImportError) as error:
        replacement = env_id.replace("Deterministic", "NoFrameskip")
        if replacement != env_id and replacement in gymnasium.registry:
            raise UserError(f"{env_id} is no longer registered; use --env {replacement}") from error
        raise UserError(
            f"cannot create the environment '{env_id}' ({format_exception(error)}); "
            "set --env to a registered id, or to module:Id for a custom environment"
        ) from error


class EnvFactory:
    """Inspects and validates an environment once, then creates any number of instances."""

    def __init__(
        self,
        source: EnvSource,
        time_limit: int = 0,
        ball: str = "fast",
        env_kwargs: EnvKwargs | None = None,
    ) -> None:
        self.source, self.kwargs = source, dict(env_kwargs or {})
        self.name = source if isinstance(source, str) else format_factory_name(source)
        self.overrides_limit, self.noop_start = bool(time_limit), False
        self.ale_kwargs: EnvKwargs | None = None  # set if AleBackend can run this environment
        self.frame_skip = 0  # set if it is constant, and a keyword can change it
        self.max_pool = False  # whether a screen combines the last two frames of its step
        with closing(self.make_base_env()) as env:
            if isinstance(source, str) and env.spec:
                self.name = format_env_id(source, env.spec.id)
            self.spaces = get_spaces(env)
            check_api(env)
            self.action_names = {action: f"action {action}" for action in self.spaces.actions}
            self.can_render = "rgb_array" in env.metadata.get("render_modes", [])
            self.reward_threshold = env.spec.reward_threshold if env.spec else None
            self.time_limit = time_limit or get_time_limit(env)  # in steps
            is_atari = self.spaces.game or "obs_type" in self.kwargs
            frame_limit = (
                self.inspect_atari(env) if is_atari and isinstance(env.unwrapped, AtariEnv) else 0
            )
        if not (self.time_limit or frame_limit):
            self.time_limit = FALLBACK_TIME_LIMIT
        self.frame_limit = 0 if time_limit else frame_limit
        self.apply_game_spec(ball)

    def inspect_atari(self, env: Env) -> int:
        """Applies the Atari protocol. Returns the emulator's frame limit, or 0 if it has none."""
        self.action_names = dict(enumerate(env.get_wrapper_attr("get_action_meanings")()))
        self.noop_start = self.name not in IDS_WITHOUT_NOOPS
        if isinstance(self.source, str) and (spec := env.spec):
            if spec.kwargs.get("frameskip") == 1:
                self.kwargs.setdefault("frameskip", 4)
            if self.overrides_limit:
                self.kwargs[FRAME_LIMIT_KEY] = None
            kwargs = {k: x for k, x in (spec.kwargs | self.kwargs).items() if k != FRAME_LIMIT_KEY}
            unmodified = type(env.unwrapped) is AtariEnv and not spec.additional_wrappers
            if unmodified and type(kwargs.get("frameskip")) is int:
                self.frame_skip = kwargs["frameskip"]
                self.ale_kwargs = kwargs if set(kwargs) == ALE_VECTOR_KEYS else None
        return max(0, env.get_wrapper_attr("ale").getInt(FRAME_LIMIT_KEY))

    def apply_game_spec(self, ball: str) -> None:
        """Uses the GameSpec's action set for --ball and its terminations, if it has that set."""
        game = GAMES.get(self.spaces.game)
        actions, self.terminates_on_reward = list(self.action_names), False
        if game and ball in game.action_sets:
            by_name = {name: action for action, name in self.action_names.items()}
            actions = [by_name[name] for name in game.action_sets[ball]]
            self.terminates_on_reward = game.terminates_on_reward
        if game:
            self.spaces = replace(self.spaces, actions=actions)

    def has_hidden_sprites(self) -> bool:
        """Whether some sprites are drawn only on the frames that the frame skip omits."""
        if not self.frame_skip or self.frame_skip % 2:
            return False
        with closing(self.make_base_env(frameskip=1)) as env:
            return detect_flicker(env)

    def make_base_env(self, **kwargs: Any) -> Env:
        """The environment without nprl's wrappers. `kwargs` apply only to a registered id."""
        try:
            if isinstance(self.source, str):
                return make_registered_env(self.source, self.kwargs | kwargs)
            env = self.source(**self.kwargs) if callable(self.source) else None
        except UserError:
            raise
        except Exception as error:
            fix = "use --envs 1 if only one copy can be open"  # the inspected copy did work
            if not hasattr(self, "spaces"):
                fix = "correct " + ("--env-kwargs" if self.kwargs else "--env or its constructor")
            raise UserError(
                f"cannot create the environment '{self.name}' ({format_exception(error)}); {fix}"
            ) from error
        if not isinstance(env, gymnasium.Env):
            raise UserError("env must be an id, or a function that returns a new gymnasium.Env")
        return env

    def make_env(self, render: bool = False) -> Env:
        kwargs = {"render_mode": "rgb_array"} if render else {}
        if self.max_pool and self.frame_skip:
            env: Env = MaxPoolFrames(self.make_base_env(frameskip=1, **kwargs), self.frame_skip)
        else:
            env = self.make_base_env(**kwargs)
        if self.time_limit:
            env = set_time_limit(env, self.time_limit)
        return CheckedEnv(NoopReset(env) if self.noop_start else env)

    def make_backends(self, env_count: int, thread_count: int) -> list[EnvBackend]:
        """Two backends on ALE, so that one emulates while NumPy processes the other's step."""
        if self.ale_kwargs is None:
            return [GymnasiumBackend(env_count, self.make_env, self.spaces)]
        backend_count, height = 1 if env_count % 2 else 2, self.spaces.layout[1]
        # Each backend may use every thread, because the other one is often idle.
        background_threads = thread_count if thread_count >= backend_count else 0
        return [
            AleBackend(
                env_count // backend_count, height, background_threads,
                time_limit=self.time_limit, frame_limit=self.frame_limit, max_pool=self.max_pool,
                **self.ale_kwargs,
            )
            for _ in range(backend_count)
        ]  # fmt: skip


def get_spaces(env: Env) -> EnvSpaces:
    for name in "action_space", "observation_space":
        if not isinstance(getattr(env, name, None), gymnasium.Space):
            raise UserError(f"the environment has no {name}; set it to a gymnasium.spaces.Space")
    space, unwrapped = env.action_space, env.unwrapped
    if not isinstance(space, Discrete) or space.n > MAX_ACTION_COUNT:
        raise UserError(
            f"nprl needs a Discrete action space of at most {MAX_ACTION_COUNT:,} actions, not "
            f"{' '.join(str(space).split())[:80]}; use another environment, or discretize it"
        )
    actions = list(range(int(space.start), int(space.start + space.n)))
    if isinstance(unwrapped, AtariEnv) and space == unwrapped.action_space:
        height = unwrapped.ale.getScreenDims()[0]
        if env.observation_space.shape == (height, SCREEN_WIDTH, 3):
            return EnvSpaces(unwrapped._game, ["screen", height], actions)
    return EnvSpaces(None, get_layout(env.observation_space), actions)
