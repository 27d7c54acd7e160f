"""A serializable description of an environment's observation and action spaces.

An observation space is described by its layout, nested lists that can be saved as JSON:
    ["numbers", size]                  Box, MultiBinary
    ["one-hot", counts, starts]        Discrete, MultiDiscrete
    ["parts", [[key, layout], ...]]    Tuple, Dict
    ["screen", height]                 an Atari screen
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from nprl.core import Array
from nprl.errors import UserError

Layout = list[Any]

MAX_OBSERVATION_SIZE = 120_000
SCREEN_WIDTH = 160


def get_layout(space: Space[Any]) -> Layout:
    match space:
        case spaces.Box() | spaces.MultiBinary():
            return ["numbers", int(np.prod(space.shape))]
        case spaces.Discrete():
            return ["one-hot", [int(space.n)], [int(space.start)]]
        case spaces.MultiDiscrete():
            return ["one-hot", space.nvec.ravel().tolist(), space.start.ravel().tolist()]
        case spaces.Tuple():
            return ["parts", [[i, get_layout(part)] for i, part in enumerate(space.spaces)]]
        case spaces.Dict():
            return ["parts", [[key, get_layout(part)] for key, part in space.spaces.items()]]
    raise UserError(
        f"{type(space).__name__} observations have no fixed size; wrap the environment so that "
        "it returns Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict observations"
    )


def get_flat_size(layout: Layout) -> int:
    if layout[0] == "parts":
        return sum(get_flat_size(part) for _, part in layout[1])
    return int(layout[1] if layout[0] == "numbers" else sum(map(abs, layout[1])))


def list_category_counts(layout: Layout) -> list[int]:
    """For each component of a flattened observation: its number of categories, 0 if continuous."""
    if layout[0] == "parts":
        return [count for _, part in layout[1] for count in list_category_counts(part)]
    return [0] * layout[1] if layout[0] == "numbers" else list(layout[1])


def flatten_observation(layout: Layout, observation: Any) -> Array:
    """One observation as a new float64 vector, with each discrete component as an index."""
    # gymnasium.spaces.flatten one-hot encodes, which makes Taxi's replay buffer 140 times larger.
    if layout[0] == "parts":
        parts = [flatten_observation(part, observation[key]) for key, part in layout[1]]
        return np.concatenate(parts)
    values = np.array(observation, np.float64).ravel()
    if layout[0] == "numbers":
        if len(values) == layout[1]:
            return values
    elif len(values) == len(layout[1]):
        indices = [x - start for x, start in zip(values.tolist(), layout[2], strict=True)]
        if all(0 <= i < n and i % 1 == 0 for i, n in zip(indices, layout[1], strict=True)):
            return np.array(indices)
    raise UserError(
        f"the observation {values[:6].tolist()} ({len(values)} values) is outside the "
        "environment's observation_space; correct the observation or the space"
    )


def convert_to_grayscale(screen: Array) -> Array:
    """With ALE's own coefficients, so the result equals the grayscale screens used in training."""
    return np.rint(screen @ np.array([0.2989, 0.587, 0.114])).astype(np.uint8)


@dataclass(frozen=True)
class EnvSpaces:
    """What an agent must know about its environment. Saved with the agent."""

    game: str | None  # the Atari ROM name, if the observation is an Atari screen
    layout: Layout
    actions: list[int]  # the environment's action for each of the network's outputs

    def __post_init__(self) -> None:
        size = self.layout[1] * SCREEN_WIDTH if self.game else get_flat_size(self.layout)
        if not 0 < size <= MAX_OBSERVATION_SIZE:
            raise UserError(
                f"the observation flattens to {size:,} values; "
                f"wrap the environment so that it returns from 1 to {MAX_OBSERVATION_SIZE:,}"
            )
        if not all(type(action) is int for action in self.actions):
            raise ValueError("actions must be integers")

    def make_zero_batch(self) -> Array:
        """A batch of one all-zero observation, in the format of `preprocess`."""
        if self.game:
            return np.zeros((1, self.layout[1], SCREEN_WIDTH), np.uint8)
        return np.zeros((1, len(list_category_counts(self.layout))))

    def preprocess(self, observation: Any) -> Array:
        """A Gymnasium observation as a grayscale screen or a flat vector."""
        try:
            if not self.game:
                return flatten_observation(self.layout, observation)
            shape = np.shape(observation)
        except (TypeError, ValueError, LookupError) as error:
            raise UserError(
                f"the observation, of type {type(observation).__name__}, does not match "
                "observation_space; pass it alone, without the info that reset and step return"
            ) from error
        if shape != (self.layout[1], SCREEN_WIDTH, 3):
            raise UserError(
                f"expected the {self.layout[1]}×{SCREEN_WIDTH}×3 RGB screen, got shape {shape}; "
                "pass the observation of gymnasium.make(ID) unchanged"
            )
        return convert_to_grayscale(observation)
