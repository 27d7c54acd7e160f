"""The rows of the score tables: each is a training command and a number of seeds."""

from typing import Any, NamedTuple

from nprl.training.presets import DEFAULT_ENVS


class Row(NamedTuple):
    table: str
    trainer: str
    overrides: dict[str, Any]
    seed_count: int = 3

    @property
    def env(self) -> str:
        return self.overrides.get("env", DEFAULT_ENVS[self.trainer])


PONG, BREAKOUT, PIXELS = {"env": "ALE/Pong-v5"}, {"env": "ALE/Breakout-v5"}, {"obs": "pixels"}
ACTOR_CRITIC, PPO, DOUBLE = {"actor_critic": True}, {"ppo": True}, {"double": True}
EXTENDED_DQN = {"double": True, "dueling": True, "n_step": 4}
SLOW_PONG_DQN = PONG | EXTENDED_DQN | {"ball": "slow"}

# Training scores that count as learned. Pong-v0 is harder than the training environment, so
# Pong's threshold is above the homework's pass mark of 3.
THRESHOLDS = {PONG["env"]: 8, BREAKOUT["env"]: 200}

# Each key is the "row" field of results.jsonl.
ROWS = {
    "pong-reinforce": Row("atari", "pg", {}, seed_count=5),
    "pong-actor-critic": Row("atari", "pg", ACTOR_CRITIC),
    "pong-double-dqn": Row("atari", "dqn", SLOW_PONG_DQN | {"steps": 2_000_000}),
    "pong-best": Row("atari", "dqn", SLOW_PONG_DQN | {"steps": 3_000_000}),
    "breakout-dqn": Row("atari", "dqn", {}),
    "breakout-double-dqn": Row("atari", "dqn", DOUBLE),
    "breakout-best": Row("atari", "dqn", EXTENDED_DQN | {"gamma": 0.995, "steps": 3_000_000}),
}

# No hyperparameter or feature was tuned on these games. nprl and the CNN train for the same time.
UNTUNED_MINUTES = 5
for game in "BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert":
    ROWS[game.lower()] = Row("untuned", "pg", {"env": f"ALE/{game}-v5"} | PPO, seed_count=1)
