"""The definitions of the studies. Variants with equal settings share their runs."""

from typing import Any, NamedTuple

from nprl.experiments import metrics

Variant = tuple[str, dict[str, Any]]  # a trainer and its settings


class Study(NamedTuple):
    question: str
    variants: dict[str, Variant]
    measure: metrics.MeasureFunction | None = None
    x_axes: tuple[str, ...] = ("steps",)
    seed_count: int = 3
    steps: int = 1_000_000


PONG, BREAKOUT = {"env": "ALE/Pong-v5"}, {"env": "ALE/Breakout-v5"}
# For REINFORCE: the actions of the other methods, and the hyperparameters tuned for those actions.
FAST_PONG = PONG | {"ball": "fast", "lr": 2.5e-3, "batch": 600, "entropy_bonus": 0.01}
ACTOR_CRITIC, BASELINES = {"actor_critic": True}, ("none", "mean", "normalize")

STUDIES = {
    "pg-vs-ac": Study(
        "Does a critic help?",
        {"REINFORCE": ("pg", FAST_PONG), "actor-critic": ("pg", PONG | ACTOR_CRITIC)},
    ),
    "baseline": Study(
        "What does REINFORCE gain from a baseline?",
        {name: ("pg", FAST_PONG | {"baseline": name}) for name in BASELINES},
        metrics.measure_gradient_variance,
    ),
    "baseline-cartpole": Study(
        "Which baseline scores most, over many seeds?",
        {name: ("pg", {"env": "CartPole-v1", "baseline": name}) for name in BASELINES},
        seed_count=20,
        steps=100_000,
    ),
    "dqn-vs-ddqn": Study(
        "Does DQN overestimate, and does Double DQN score more?",
        {"DQN": ("dqn", BREAKOUT), "Double DQN": ("dqn", BREAKOUT | {"double": True})},
        metrics.measure_overestimation,
    ),
    "dqn-vs-ac": Study(
        "Which learns sooner, DQN or actor-critic?",
        {
            "DQN on Pong": ("dqn", PONG),
            "actor-critic on Pong": ("pg", PONG | ACTOR_CRITIC),
            "DQN on Breakout": ("dqn", BREAKOUT),
            "actor-critic on Breakout": ("pg", BREAKOUT | ACTOR_CRITIC),
        },
        x_axes=("steps", "time"),
    ),
    "hit-reward": Study(
        "Can it hit every ball, if hits are rewarded?",
        {
            f"hit reward {x:g}": ("pg", PONG | ACTOR_CRITIC | {"hit_reward": x})
            for x in (0.0, 0.1, 0.3, 1.0)
        },
        metrics.measure_hit_rate,
    ),
    "rule": Study(
        "How well does a rule do, and does the network learn it?",
        {"actor-critic": ("pg", PONG | ACTOR_CRITIC)},
        metrics.measure_rule_agreement,
    ),
}
