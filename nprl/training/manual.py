"""Policy-gradient training one batch at a time, for inspecting what an update consists of."""

from collections import defaultdict
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from nprl.algorithms.base import Metrics
from nprl.algorithms.pg import PolicyGradient
from nprl.core import Array
from nprl.core.returns import compute_discounted_returns, subtract_baseline
from nprl.envs.factory import EnvSource
from nprl.envs.vec_env import Transitions, VecEnv, fit_extractor, generate_env_seeds
from nprl.inference.agent import Agent, create_agent
from nprl.training.configuration import create_config_and_factory, validate_overrides


class Batch(NamedTuple):
    """`returns` and `advantages` are (B,), in the order of `transitions.actions.ravel()`."""

    transitions: Transitions
    returns: Array
    advantages: Array


class InterceptedPolicyGradient(PolicyGradient):
    """The real algorithm, except that its loop yields each batch instead of learning from it."""

    pending_batch: Transitions | None = None
    recorded_gradients: dict[str, list[Array]] | None = None

    def update(self, batch: Transitions) -> Metrics:
        self.pending_batch = batch
        return {}

    def apply_gradient(self, network_name: str, gradient: Array) -> float:
        if self.recorded_gradients is None:
            return super().apply_gradient(network_name, gradient)
        self.recorded_gradients[network_name].append(gradient)
        return 0


class ManualTrainer:
    """Takes the settings of `train_pg`, and writes no files. Use it in a `with` block."""

    def __init__(self, env: EnvSource | None = None, **settings: Any) -> None:
        config, factory = create_config_and_factory(
            validate_overrides("pg", settings), settings, env
        )
        extractor = fit_extractor(config.obs, factory, config.seed)
        self.algorithm = InterceptedPolicyGradient(config, extractor)  # type: ignore[arg-type]
        seeds = generate_env_seeds(config.envs, config.seed)
        self.envs = VecEnv(factory, extractor, seeds, 1, config.hit_reward, config.reward_exponent)
        self.loop = self.algorithm.train(self.envs)
        self.blas_limits = threadpool_limits(1, "blas")  # as in train_pg, for the same rounding

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.blas_limits.restore_original_limits()
        self.envs.close()

    @property
    def agent(self) -> Agent:
        return create_agent(self.algorithm)

    def collect_batch(self) -> Batch:
        algorithm, config = self.algorithm, self.algorithm.config
        while (transitions := algorithm.pending_batch) is None:
            next(self.loop)
            self.envs.pop_finished_episodes()
        algorithm.pending_batch = None
        if config.method != "reinforce":
            return Batch(transitions, *algorithm.compute_returns_and_advantages(transitions))
        returns = compute_discounted_returns(transitions.rewards, transitions.done, config.gamma)
        return Batch(transitions, returns, subtract_baseline(returns, config.baseline))

    def compute_gradients(self, batch: Batch) -> dict[str, Array]:
        """∂loss/∂params of each network at its current weights, which do not change."""
        algorithm, rng = self.algorithm, deepcopy(self.algorithm.rng)
        gradients = algorithm.recorded_gradients = defaultdict(list)
        try:
            PolicyGradient.update(algorithm, batch.transitions)
        finally:
            algorithm.recorded_gradients, algorithm.rng = None, rng
        return {name: np.mean(minibatches, axis=0) for name, minibatches in gradients.items()}

    def update(self, batch: Batch) -> Metrics:
        return PolicyGradient.update(self.algorithm, batch.transitions)
