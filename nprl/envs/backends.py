"""Backends step a batch of environments: ALE's vector environment, or any Gymnasium ones."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from ale_py import AtariVectorEnv

from nprl.core import Array
from nprl.envs.wrappers import MAX_NOOPS, Env
from nprl.errors import UserError
from nprl.features.spaces import SCREEN_WIDTH, EnvSpaces


class StepResult(NamedTuple):
    """One step of a backend. An environment whose episode ended has already been reset."""

    next_observations: Array  # at the end of an episode, its final observation
    rewards: Array
    terminated: Array
    truncated: Array
    lives: Array  # of the new episode, where one ended
    reset_observations: Array  # one row for each episode that ended


class AleBackend:
    """Emulates on background threads between `step_async` and `step_wait`, if thread_count > 0."""

    def __init__(
        self,
        env_count: int,
        height: int,
        thread_count: int,
        time_limit: int | None = None,
        frame_limit: int = 0,
        max_pool: bool = False,
        **ale_kwargs: Any,
    ) -> None:
        self.asynchronous = thread_count > 0
        self.time_limit, self.frame_limit = time_limit or np.inf, frame_limit or np.inf
        self.lengths = np.zeros(env_count, int)
        # Full-size grayscale screens and raw rewards: ALE's other preprocessing is disabled.
        self.vector_env = AtariVectorEnv(
            num_envs=env_count,
            num_threads=max(1, min(thread_count, env_count)),
            autoreset_mode="SameStep",
            img_height=height,
            img_width=SCREEN_WIDTH,
            stack_num=1,
            maxpool=max_pool,
            reward_clipping=False,
            use_fire_reset=False,
            noop_max=MAX_NOOPS + 1,  # the bound is exclusive
            # When ALE truncates, its final observation is stale, so step_wait truncates instead.
            max_num_frames_per_episode=2**31 - 1,
            **ale_kwargs,
        )

    def reset(self, seeds: Array) -> Array:
        self.lengths[:] = 0
        return self.ensure_noop_start(*self.vector_env.reset(seed=seeds), self.lengths == 0)[0]

    def ensure_noop_start(
        self, screens: Array, info: dict[str, Array], was_reset: Array
    ) -> tuple[Array, Array]:
        """The screens where `was_reset`, and all lives. ALE draws 0 to 30 no-ops; 0 is redrawn."""
        while (reset_mask := was_reset & (info["episode_frame_number"] == 0)).any():
            screens, info = self.vector_env.reset(options={"reset_mask": reset_mask})
        return screens[was_reset, 0], info["lives"]

    def step_async(self, actions: Array) -> None:
        self.vector_env.send(actions)
        self.result = None if self.asynchronous else self.vector_env.recv()

    def step_wait(self) -> StepResult:
        screens, rewards, terminated, _, info = self.result or self.vector_env.recv()
        self.lengths += 1
        at_frame_limit = info["episode_frame_number"] >= self.frame_limit
        truncated = (at_frame_limit | (self.lengths >= self.time_limit)) & ~terminated
        reset_screens, lives = screens[:0, 0], info["lives"]
        if (done := terminated | truncated).any():
            reset_screens, reset_info = screens, info
            if truncated.any():
                reset_screens, reset_info = self.vector_env.reset(options={"reset_mask": truncated})
            reset_screens, lives = self.ensure_noop_start(reset_screens, reset_info, done)
            self.lengths[done] = 0
            if terminated.any():
                screens[terminated] = info["final_obs"][terminated]
        return StepResult(screens[:, 0], rewards, terminated, truncated, lives, reset_screens)

    def close(self) -> None:
        del self.vector_env  # its destructor stops the threads


class GymnasiumBackend:
    """Steps Gymnasium environments sequentially."""

    # Gymnasium's SyncVectorEnv with FlattenObservation takes 23% longer for a step of 16 CartPoles.

    def __init__(self, env_count: int, make_env: Callable[[], Env], spaces: EnvSpaces) -> None:
        self.preprocess, self.is_atari = spaces.preprocess, bool(spaces.game)
        with ExitStack() as stack:  # closes the earlier environments if one fails to start
            self.envs = [stack.enter_context(make_env()) for _ in range(env_count)]
            if len({id(env.unwrapped) for env in self.envs}) < env_count:
                raise UserError("the factory returned one environment twice; create one per call")
            self.close = stack.pop_all().close

    def reset(self, seeds: Array) -> Array:
        pairs = zip(self.envs, seeds.tolist(), strict=True)
        return check_finite(np.array([self.preprocess(env.reset(seed=s)[0]) for env, s in pairs]))

    def step_async(self, actions: Array) -> None:
        self.actions = actions.tolist()

    def step_wait(self) -> StepResult:
        rows, reset_observations = [], []
        for env, action in zip(self.envs, self.actions, strict=True):
            observation, reward, terminated, truncated, info = env.step(action)
            observation = self.preprocess(observation)  # a copy, which the reset cannot modify
            if terminated or truncated:
                reset_observation, info = env.reset()
                reset_observations.append(self.preprocess(reset_observation))
            lives = info["lives"] if self.is_atari else 0
            rows.append((observation, reward, terminated, truncated, lives))
        observations, rewards, all_terminated, all_truncated, all_lives = zip(*rows, strict=True)
        return StepResult(
            check_finite(np.array(observations)),
            check_finite(np.array(rewards), "reward"),
            np.array(all_terminated),
            np.array(all_truncated),
            np.array(all_lives),
            check_finite(np.array(reset_observations)) if reset_observations else np.empty(0),
        )


# Both have reset, step_async, step_wait and close.
EnvBackend = AleBackend | GymnasiumBackend


def check_finite(values: Array, name: str = "observation") -> Array:
    if not np.isfinite(values).all():
        raise UserError(f"the environment returned a NaN or infinite {name}; fix its step or reset")
    return values
