"""The rewards and terminations that algorithms train on. Scores never include these changes."""

import numpy as np

from nprl.core import Array
from nprl.envs.backends import StepResult
from nprl.games.spec import GameSpec


def compress_rewards(game: str | None, rewards: Array, exponent: float = 0) -> Array:
    """sign(r) |r|^exponent on Atari, so the default is the sign alone; unchanged elsewhere."""
    return np.sign(rewards) * np.abs(rewards) ** float(exponent) if game else rewards


def compute_terminated(
    result: StepResult, previous_lives: Array, terminates_on_reward: bool
) -> Array:
    """An episode also terminates at each lost life, or at each point. Only Atari has lives."""
    if terminates_on_reward:
        return result.terminated | (result.rewards != 0)
    return result.terminated | ((result.lives < previous_lives) & ~result.truncated)


class HitDetector:
    """Detects, from the screen alone, each time the agent's paddle returns the ball."""

    def __init__(self, game: GameSpec, env_count: int) -> None:
        self.game = game
        self.longitudinal, self.approaching = np.full(env_count, np.nan), np.zeros(env_count, bool)

    def __call__(self, screens: Array, done: Array) -> Array:
        """True where the ball was approaching and now recedes.   (B, H, W), (B,) → (B,)"""
        longitudinal, _, _ = self.game.locate_ball_and_paddle(screens)
        # The paddle can occlude the ball.
        longitudinal = np.where(np.isnan(longitudinal), self.longitudinal, longitudinal)
        advancing, receding = longitudinal > self.longitudinal, longitudinal < self.longitudinal
        hit = self.approaching & receding & (longitudinal > self.game.geometry.min_hit_longitudinal)
        self.approaching = (self.approaching | advancing) & ~receding & ~done
        self.longitudinal = np.where(done, np.nan, longitudinal)
        return hit
