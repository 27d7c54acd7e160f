"""A screen as a short list of colored points."""

from typing import NamedTuple

import numpy as np

from nprl.core import Array


class Points(NamedTuple):
    """N points from a batch of screens. Each field is (N,)."""

    screen_index: Array
    y: Array
    x: Array
    color: Array  # the gray level

    def select(self, mask: Array) -> "Points":
        return Points(*(field[mask] for field in self))


def find_points(screens: Array, background: Array) -> Points:
    """The foreground pixels that start a horizontal run of one color, on every second row.

    A sprite gives about ten points, and a filled area only its left edge.   (B, H, W), (H, W)
    """
    pixels = screens[:, ::2].reshape(len(screens), -1)
    mask = pixels != background[::2].ravel()
    mask[:, 1:] &= pixels[:, 1:] != pixels[:, :-1]
    indices = np.flatnonzero(mask)
    screen_index, row, x = np.unravel_index(indices, screens[:, ::2].shape)
    return Points(screen_index, 2 * row, x, pixels.take(indices))


def detect_changes(points: Points, previous_screens: Array) -> Array:
    """Whether each point's pixel had another color on the previous screen.   → (N,)"""
    return previous_screens[points.screen_index, points.y, points.x] != points.color


def compute_centroids(points: Points, groups: Array, weights: Array, default: Array) -> Array:
    """The weighted mean (y, x) of each group's points, or `default` if it has no weight.

    groups, weights: (N,); default: (G, 2) → (G, 2)
    """
    total, *sums = (np.bincount(groups, weights * z, len(default)) for z in (1, points.y, points.x))
    return np.divide(sums, total, out=default.T.copy(), where=total > 0).T
