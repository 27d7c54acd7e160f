"""The `pixels` features of format versions 1 and 2. Only agents stored in those formats use them.

The foreground is pooled on a grid fixed on the screen, and on one centered on small moving sprites.
"""

import math

import numpy as np

from nprl.core import Array
from nprl.core.encoding import TwoHotEncoder, encode_two_hot_nonuniform
from nprl.features.calibration import fit_background

MAX_SPRITE_SIZE = 4  # pixels
SCREEN_ROWS, SCREEN_COLUMNS = 14, 11  # the grid fixed on the screen
FOCUS_OFFSETS = np.array([-64, -32, -16, -8, -4, 0, 4, 8, 16, 32, 64])  # the grid on the focus
ATARI_ACTION_COUNT = 18


def detect_small_sprites(screens: Array, previous_screens: Array) -> Array:
    """Mask of pixels that changed, and differ from those MAX_SPRITE_SIZE away on all four sides."""
    mask = screens != previous_screens
    pixels, flat_mask = screens.reshape(len(screens), -1), mask.reshape(len(screens), -1)
    for stride in MAX_SPRITE_SIZE, MAX_SPRITE_SIZE * screens.shape[2]:  # horizontal, vertical
        edge = pixels[:, stride:] != pixels[:, :-stride]
        flat_mask[:, stride:] &= edge
        flat_mask[:, :-stride] &= edge
    return mask


def track_centroid(mask: Array, focus: Array) -> Array:
    """Moves each focus (y, x) to its mask's centroid, with weights exp(−distance / 8).

    An empty mask leaves the focus unchanged.   (B, H, W), (B, 2) → (B, 2)
    """
    env_ids, *position = np.unravel_index(np.flatnonzero(mask), mask.shape)
    weights = np.exp(-np.hypot(*(position - focus.T[:, env_ids])) / 8)
    total, *sums = (np.bincount(env_ids, weights * x, len(focus)) for x in (1, *position))
    return np.divide(sums, total, out=focus.T.copy(), where=total > 0).T


def build_pooling_matrices(length: int, fixed_count: int) -> Array:
    """For each focus position on one axis, a matrix that sums pixel pairs into bins.

    The `fixed_count` screen bins come first, then the focus bins.   → (length, bins, length / 2)
    """
    positions = np.arange(0, length, 2) + 0.5
    fixed = encode_two_hot_nonuniform(positions, np.linspace(0, length, fixed_count))
    relative = encode_two_hot_nonuniform(positions - np.arange(length)[:, None], FOCUS_OFFSETS)
    return np.hstack([np.tile(fixed, (length, 1, 1)), relative], dtype=np.float32)


class PixelEncoderV1:
    """The pooled foreground and its change, the focus and its velocity, two previous actions."""

    fit = staticmethod(fit_background)

    def __init__(self, background: Array) -> None:
        self.background = background
        height, width = background.shape
        self.row_pooling = build_pooling_matrices(height, SCREEN_ROWS)
        self.column_pooling = build_pooling_matrices(width, SCREEN_COLUMNS)
        self.motion_encoder = TwoHotEncoder(
            focus_y=(0, height, 22),
            focus_x=(0, width, 17),
            focus_velocity_y=(-16, 16, 17),
            focus_velocity_x=(-16, 16, 17),
        )
        self.grid_shape = self.row_pooling.shape[1], self.column_pooling.shape[1]
        self.size = (
            2 * math.prod(self.grid_shape) + self.motion_encoder.size + 2 * ATARI_ACTION_COUNT
        )
        self.state_dtype = np.dtype(
            [("screen", "u1", background.shape), ("focus", "f8", 2), ("action", "i8")]
        )

    def detect_foreground(self, screens: Array) -> Array:
        """1 for each 2×2 block that differs from the background.   (B, H, W) → (B, H/2, W/2)"""
        foreground_mask = (screens != self.background).view(np.uint16)  # two pixels per element
        return ((foreground_mask[:, 0::2] | foreground_mask[:, 1::2]) != 0).astype(np.float32)

    def __call__(self, screens: Array, state: Array | None, action: Array) -> tuple[Array, Array]:
        next_state = np.empty(len(screens), self.state_dtype)
        next_state["screen"], next_state["action"] = screens, action
        next_state["focus"] = np.divide(self.background.shape, 2)
        state = next_state if state is None else state
        focus = track_centroid(detect_small_sprites(screens, state["screen"]), state["focus"])
        motion = self.motion_encoder(*focus.T, *(focus - state["focus"]).T)
        next_state["focus"] = focus
        y, x = np.rint(focus).astype(int).T
        rows, columns = self.row_pooling[y], self.column_pooling[x].mT
        current, previous = (
            np.log1p(rows @ self.detect_foreground(batch) @ columns).reshape(len(batch), -1) / 5
            for batch in (screens, state["screen"])
        )
        actions = [a[:, None] == np.arange(ATARI_ACTION_COUNT) for a in (action, state["action"])]
        parts = [current, current - previous, *motion, *actions]
        return np.concatenate(parts, axis=1, dtype=np.float32), next_state

    def get_named_features(self, features: Array) -> dict[str, Array]:
        grid = features[: math.prod(self.grid_shape)].reshape(self.grid_shape)
        return {
            "screen": grid[:SCREEN_ROWS, :SCREEN_COLUMNS],
            "around_the_focus": grid[SCREEN_ROWS:, SCREEN_COLUMNS:],
            **self.motion_encoder.get_named_features(features[2 * grid.size :]),
        }
