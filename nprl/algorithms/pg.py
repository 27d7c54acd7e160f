"""Policy gradient: increase each action's log-probability in proportion to its advantage.

REINFORCE       the advantage is the return minus a baseline
actor-critic    the advantage is estimated with a learned value function
PPO             actor-critic that reuses each batch, and clips the change of the policy
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nprl.algorithms.base import Algorithm, Metrics
from nprl.algorithms.buffers import EpisodeBuffer, RolloutBuffer
from nprl.algorithms.config import Config, option
from nprl.core import Array
from nprl.core.losses import (
    compute_entropy,
    compute_policy_gradient_loss,
    compute_ppo_loss,
    compute_value_loss,
)
from nprl.core.policy import gather_actions, log_softmax, sample_actions
from nprl.core.returns import compute_discounted_returns, compute_gae, subtract_baseline
from nprl.envs.vec_env import Transitions, VecEnv
from nprl.features.extractor import FeatureExtractor


@dataclass(kw_only=True)
class PGConfig(Config):
    """`python train_pg.py` runs these defaults. Other cases get training/presets.py."""

    trainer = "pg"

    steps: int = 3_000_000
    lr: float = 1.5e-3
    width: int = 256
    depth: int = 1
    actor_critic: bool = option(
        False, "learn a value function as the baseline", methods="reinforce actor-critic"
    )
    ppo: bool = option(False, "actor-critic with several clipped updates from each batch")
    baseline: str = option(
        "normalize",
        "how returns become advantages",
        choices=("none", "mean", "normalize"),
        methods="reinforce",
    )
    horizon: int = option(1000, "maximum steps in a return", 1, 10**8, methods="reinforce")
    batch: int = option(1200, "steps to collect for each update", 1, 10**8)
    entropy_bonus: float = option(0.02, "entropy coefficient; it decays linearly to 0", 0, 100)
    gae_lambda: float = option(0.9, "GAE's λ: 0 is TD, 1 Monte Carlo", methods="actor-critic ppo")
    critic_steps: int = option(3, "critic updates per batch", 1, 1000, methods="actor-critic")
    epochs: int = option(4, "passes over each batch", 1, 1000, methods="ppo")
    minibatch: int = option(256, "transitions in each gradient", 1, 10**8, methods="ppo")
    clip: float = option(0.2, "clip range ε of the probability ratio", 1e-6, methods="ppo")

    @property
    def method(self) -> str:
        return "ppo" if self.ppo else "actor-critic" if self.actor_critic else "reinforce"

    def get_output_sizes(self, action_count: int) -> dict[str, int]:
        return {"policy": action_count} | ({} if self.method == "reinforce" else {"critic": 1})


class PolicyGradient(Algorithm):
    config: PGConfig

    def __init__(self, config: PGConfig, extractor: FeatureExtractor) -> None:
        super().__init__(config, extractor)
        self.policy = self.networks["policy"]
        if config.method != "reinforce":
            self.critic = self.networks["critic"]

    def train(self, envs: VecEnv) -> Iterator[Metrics]:
        buffer = self.make_buffer()
        features = envs.reset()
        while True:
            actions = self.select_actions(features)
            transitions, features = envs.step(actions)  # on Atari, of alternating halves
            self.update_statistics(transitions)
            buffer.add(transitions)
            yield self.update(self.prepare_batch(buffer.pop_batch())) if buffer.is_full() else {}

    def make_buffer(self) -> EpisodeBuffer | RolloutBuffer:
        if self.config.method == "reinforce":
            return EpisodeBuffer(self.config.envs, self.config.batch, self.config.horizon)
        return RolloutBuffer(self.config.envs, self.config.batch)

    def select_actions(self, features: Array) -> Array:
        return sample_actions(self.policy(self.extractor.compute_inputs(features)), self.rng)

    def update(self, batch: Transitions) -> Metrics:
        return {
            "reinforce": self.update_reinforce,
            "actor-critic": self.update_actor_critic,
            "ppo": self.update_ppo,
        }[self.config.method](batch)

    def update_reinforce(self, batch: Transitions) -> Metrics:
        returns = compute_discounted_returns(batch.rewards, batch.done, self.config.gamma)
        # Over the whole batch: a mean per episode would cancel the differences between episodes.
        advantages = subtract_baseline(returns, self.config.baseline)
        return self.update_policy(batch.features, batch.actions, advantages)

    def update_actor_critic(self, batch: Transitions) -> Metrics:
        features, actions = batch.features.reshape(batch.actions.size, -1), batch.actions.ravel()
        returns, advantages = self.compute_returns_and_advantages(batch)
        metrics = self.update_policy(features, actions, advantages)
        for _ in range(self.config.critic_steps):
            metrics |= self.update_critic(features, returns)
        return metrics

    def update_ppo(self, batch: Transitions) -> Metrics:
        features, actions = batch.features.reshape(batch.actions.size, -1), batch.actions.ravel()
        returns, advantages = self.compute_returns_and_advantages(batch)
        advantages = subtract_baseline(advantages, "normalize")
        old_log_pi = gather_actions(log_softmax(self.policy(features)), actions)
        minibatch_count = max(1, len(features) // self.config.minibatch)
        for _ in range(self.config.epochs):
            for rows in np.array_split(self.rng.permutation(len(features)), minibatch_count):
                x = features[rows]
                metrics = self.update_policy(x, actions[rows], advantages[rows], old_log_pi[rows])
                metrics |= self.update_critic(x, returns[rows])
        return metrics

    def compute_returns_and_advantages(self, batch: Transitions) -> tuple[Array, Array]:
        """The λ-returns V + Â, which are the critic's targets, and Â.   (T, envs) → (T × envs,)"""
        values = self.compute_values(batch.features)
        next_values = self.compute_values(batch.next_features)
        advantages = compute_gae(
            batch.rewards, values, next_values, batch.terminated, batch.done,
            self.config.gamma, self.config.gae_lambda,
        )  # fmt: skip
        return (values + advantages).ravel(), advantages.ravel()

    def compute_values(self, features: Array) -> Array:
        """(T, envs, features) → (T, envs)"""
        return self.critic(features.reshape(-1, features.shape[-1])).reshape(features.shape[:-1])

    def update_policy(
        self, features: Array, actions: Array, advantages: Array, old_log_pi: Array | None = None
    ) -> Metrics:
        """One gradient step on  policy loss − entropy_bonus × entropy."""
        config = self.config
        logits, layer_inputs = self.policy.forward(features)
        if old_log_pi is None:
            loss, loss_gradient = compute_policy_gradient_loss(logits, actions, advantages)
        else:
            loss, loss_gradient = compute_ppo_loss(
                logits, actions, advantages, old_log_pi, config.clip
            )
        entropy, entropy_gradient = compute_entropy(logits)
        d_logits = loss_gradient - config.entropy_bonus * self.bonus_weight * entropy_gradient
        grad_norm = self.apply_gradient("policy", self.policy.backward(layer_inputs, d_logits))
        return {"loss": loss, "entropy": entropy, "grad_norm": grad_norm}

    def update_critic(self, features: Array, returns: Array) -> Metrics:
        """One gradient step on  ½ (V − return)²."""
        values, layer_inputs = self.critic.forward(features)
        loss, d_values = compute_value_loss(values[:, 0], returns)
        self.apply_gradient("critic", self.critic.backward(layer_inputs, d_values[:, None]))
        scale = self.reward_normalizer.scale  # metrics are in the environment's units
        return {"value_loss": loss * scale**2, "value": values.mean() * scale}
