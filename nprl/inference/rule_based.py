"""Rule-based agents: predict where the ball will arrive, and plan the paddle's path to it.

They read only the screen. No learned agent uses anything in this file.
"""

from itertools import product

import numpy as np

from nprl.algorithms.config import Config
from nprl.core import Array
from nprl.envs.factory import EnvFactory
from nprl.features.extractor import FeatureExtractor
from nprl.games.spec import FieldGeometry, GameSpec
from nprl.inference.agent import Agent

ACTION_DISPLACEMENT = 22.5  # pixels that one action moves the paddle, over several steps
SLOW_AND_FAST_SPEEDS = 4, 12  # of the approaching ball, in pixels per step
PLANS = np.array(list(product(range(3), repeat=4)))  # all action sequences of length 4
# Later moves cost more, so that the earliest of otherwise equal plans is selected.
PLAN_COSTS = (PLANS > 0) @ np.array([0.1, 0.2, 0.3, 0.4])


def predict_intercept(
    position: Array, velocity: Array, steps: Array, walls: tuple[int, int]
) -> Array:
    """The lateral position after `steps` of linear motion, reflected at the walls."""
    low, width = walls[0], walls[1] - walls[0]
    return low + width - np.abs((position + velocity * steps - low) % (2 * width) - width)


def compute_displacement(steps: Array, geometry: FieldGeometry) -> Array:
    """How far one action has moved the paddle after `steps`."""
    response = geometry.step_response
    return ACTION_DISPLACEMENT * np.interp(steps, np.arange(len(response)), response)


def plan_action(
    distance: Array, steps: Array, previous_action: Array, geometry: FieldGeometry
) -> Array:
    """The first action of the plan whose displacement after `steps` is closest to `distance`."""
    directions, cost = geometry.action_directions, PLAN_COSTS
    completed = ACTION_DISPLACEMENT * geometry.step_response[1]  # of the previous action
    for time in steps - 0.25, steps + 0.25:  # the arrival time is uncertain
        drift = directions[previous_action] * (compute_displacement(time + 1, geometry) - completed)
        displacements = compute_displacement(time[:, None] - np.arange(PLANS.shape[1]), geometry)
        cost = cost + (displacements @ directions[PLANS].T + (drift - distance)[:, None]) ** 2
    return PLANS[cost.argmin(axis=1), 0]


class RuleBasedPolicy:
    """Has an encoder's interface. Its three features are the planned action, one-hot."""

    def __init__(self, game: GameSpec) -> None:
        self.game = game

    def __call__(self, screens: Array, state: Array | None, action: Array) -> tuple[Array, Array]:
        geometry, center = self.game.geometry, np.mean(self.game.geometry.walls)
        longitudinal, lateral, paddle = self.game.locate_ball_and_paddle(screens)
        last_longitudinal, last_lateral, last_velocity = (
            (longitudinal, lateral, 0) if state is None else state.T
        )
        approach_speed, velocity = longitudinal - last_longitudinal, lateral - last_lateral
        # In a step with a wall collision, the displacement understates the velocity.
        bounced = np.abs(velocity) < np.abs(last_velocity) - 1.5
        velocity = np.where(bounced, np.abs(last_velocity) * np.sign(center - lateral), velocity)

        approaching, distance = approach_speed > 0, geometry.paddle_longitudinal - longitudinal
        steps = np.where(approaching, distance / np.fmax(1, approach_speed), 9).clip(0.5)
        intercept = predict_intercept(lateral, velocity, steps, geometry.walls)
        target = np.where(approaching, intercept, center)
        aim_offset = np.interp(approach_speed, SLOW_AND_FAST_SPEEDS, geometry.aim_offsets)
        target = target + aim_offset * np.sign(target - center)
        actions = plan_action(np.nan_to_num(target - paddle), steps, action, geometry)
        actions[np.isnan(longitudinal)] = 0  # with no ball on screen, serve
        next_state = np.array([longitudinal, lateral, np.where(approaching, velocity, 0)]).T
        return np.eye(3, dtype=np.float32)[actions], next_state

    def get_named_features(self, features: Array) -> dict[str, Array]:
        return {"the rule's choice": features}


class RuleConfig(Config):
    method = "rule"


class RuleBasedAgent(Agent):
    """Its encoder selects the action, so it has no network."""

    def __init__(self, game: GameSpec) -> None:
        # Only a steep return beats an opponent, and only a slow ball can be aimed that well.
        ball = "slow" if "slow" in game.action_sets else "fast"
        config = RuleConfig(
            env=game.env_id, obs="objects", ball=ball, steps=1, lr=1, width=1, depth=0
        )
        extractor = FeatureExtractor(config.obs, EnvFactory(config.env, ball=ball).spaces, {})
        extractor.encoder = RuleBasedPolicy(game)
        super().__init__(config, extractor, {}, steps=0, episodes=0)

    def compute_logits_or_q(self, features: Array) -> Array:
        return np.where(features, 0, -np.inf)
