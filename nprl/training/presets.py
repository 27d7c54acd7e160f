"""Tuned hyperparameters for the cases that differ from the defaults in the config classes."""

from typing import Any

DEFAULT_ENVS = {"pg": "ALE/Pong-v5", "dqn": "ALE/Breakout-v5"}

# A run's tags are its trainer, its method, its feature extractor, and its Atari game,
# or "discrete" if every component of its observation is.
# A preset applies if the run has every tag in its key; a|b accepts either. Presets override the
# defaults in PGConfig and DQNConfig, later presets override earlier ones, and flags override all.
# fmt: off
PRESETS: dict[str, dict[str, Any]] = {
    # With the fast ball, REINFORCE's timing depends on a constant frame skip, which Pong-v0 lacks.
    "pong objects reinforce": dict(ball="slow"),
    "actor-critic": dict(lr=2.5e-3, batch=256, entropy_bonus=0.008),
    "ppo": dict(width=128, depth=2, lr=1e-3, batch=2048, entropy_bonus=0.01),
    "pong objects|diff ppo": dict(entropy_bonus=0.02),
    # On Pong's objects, these would keep some seeds at −10 for a million steps.
    "pixels|diff|breakout reinforce": dict(
        width=128, depth=2, lr=8e-4, batch=600, entropy_bonus=0.005
    ),
    "pixels|diff|breakout actor-critic": dict(width=128, depth=2, lr=1.5e-3, entropy_bonus=0.005),
    "pixels": dict(ball="any"),
    # One preset for every game. With the sign alone, an agent ignores a rare, large reward.
    "pixels ppo": dict(
        lr=6e-4, batch=1024, epochs=3, gae_lambda=0.92, entropy_bonus=0.02,
        reward_exponent=0.5, reward_rms=0.3,
    ),
    "pixels dqn": dict(replay=300_000),
    "diff dqn": dict(replay=100_000),
    "diff pg": dict(width=200, depth=1, lr=1e-3),
    "flat": dict(steps=200_000, envs=16, width=64, depth=2, reward_rms=1),
    "flat pg": dict(lr=3e-3, entropy_bonus=0.01),
    "flat reinforce": dict(steps=500_000, batch=512),
    # With a larger step or less entropy, a converged policy occasionally collapses.
    "flat actor-critic": dict(steps=250_000, lr=1.5e-3, entropy_bonus=0.05, critic_steps=4),
    # With a smaller entropy bonus, the policy settles before it finds a sparse reward.
    "flat ppo": dict(
        steps=600_000, envs=32, batch=1024, gamma=0.995, gae_lambda=0.95, entropy_bonus=0.2,
        novelty_bonus=2, bonus_fraction=0.5,
    ),
    # The replay buffer holds the whole run, so the early failures stay in the training data.
    # With one-step targets and few random actions, all safe states get nearly the same value.
    "flat dqn": dict(
        steps=400_000, envs=32, lr=1e-3, reward_rms=0.1, huber=1000, batch=128, update_every=16,
        sync_every=50, replay=400_000, epsilon=0.15, novelty_bonus=1, bonus_fraction=0.25,
        n_step=3,
    ),
    # A category is visited far less often than a bin, so its bonus would inflate Q for too long.
    # Discrete states need no n-step targets, which would be biased by the random actions.
    "discrete dqn": dict(novelty_bonus=0.1, sync_every=30, n_step=1, epsilon=0.05),
}
# fmt: on


def merge_presets(tags: set[str]) -> dict[str, Any]:
    return {
        name: value
        for key, preset in PRESETS.items()
        if all(tags.intersection(term.split("|")) for term in key.split())
        for name, value in preset.items()
    }
