"""The `pixels` features, which use no game-specific knowledge.

An MLP has no convolution to make it translation invariant, so its input has to be. The encoder
counts a screen's points on grids that follow two anchors: the avatar, which the actions move, and
the focus, a small moving sprite such as a ball.
"""

import math

import numpy as np

from nprl.core import Array
from nprl.core.encoding import TwoHotEncoder, encode_two_hot_nonuniform
from nprl.features.calibration import CHANNEL_COUNT, MAX_CHANGE_RATE, calibrate
from nprl.features.points import Points, compute_centroids, detect_changes, find_points

MAX_SPRITE_SIZE = 4  # pixels
MAX_FOCUS_CHANGE_RATE = 0.1  # excludes sprites that blink or spin without moving
MIN_AVATAR_WEIGHT = 0.2  # a point with this weight belongs to the avatar, so it is not the focus
MAX_COUNT = 140  # keeps the features within the range of the replay buffer's int8
ATARI_ACTION_COUNT = 18


class Grid:
    """Counts points in bins around an anchor. Each point is two-hot encoded along both axes.

    The bins' centers are at 0 and at ± each of the offsets, in pixels from the anchor.
    """

    def __init__(self, shape: tuple[int, ...], block_size: int, *offsets: list[int]) -> None:
        # For each position of the anchor on an axis, a matrix that sums blocks into bins.
        self.rows, self.columns = (
            encode_two_hot_nonuniform(
                np.arange(0, length, block_size) + (block_size - 1) / 2 - np.c_[:length],
                np.unique([0, *positive, *np.negative(positive)]),
            ).astype(np.float32)
            for length, positive in zip(shape, offsets, strict=True)
        )
        self.shape = self.rows.shape[1], self.columns.shape[1]
        self.size = math.prod(self.shape)

    def __call__(self, images: Array, anchors: Array) -> Array:
        """log(1 + count) / 2.5.   (B, h, channels, w), (B, 2) → (B, rows × channels × columns)"""
        (y, x), (count, height, _, width) = np.rint(anchors).astype(int).T, images.shape
        by_row = self.rows[y] @ images.reshape(count, height, -1)
        counts = by_row.reshape(count, -1, width) @ self.columns[x].mT
        return np.log1p(np.minimum(counts.reshape(count, -1), MAX_COUNT)) / 2.5


def apply_grids(grids: dict[str, Grid], images: Array, anchors: Array) -> Array:
    """Each grid's key is the name of its field in `anchors`."""
    return np.hstack([grid(images, anchors[name]) for name, grid in grids.items()])


def draw_points(points: Points, channels: Array, screens: Array, block_size: int) -> Array:
    """1 in each block of pixels that has a point of the channel.   → (B, h, channels, w)"""
    height, width = (math.ceil(length / block_size) for length in screens.shape[1:])
    images = np.zeros((len(screens), height, channels.max() + 1, width), np.float32)
    y, x = points.y // block_size, points.x // block_size
    images[points.screen_index, y, channels[points.color], x] = 1
    return images


def track_focus(points: Points, screens: Array, focus: Array) -> Array:
    """The centroid of the small sprites, weighted by exp(−distance to the previous focus / 8).

    A point is small if the pixels MAX_SPRITE_SIZE away on all four sides have other colors.
    """
    pixels, width = screens.reshape(len(screens), -1), screens.shape[2]
    neighbors = points.y * width + points.x + MAX_SPRITE_SIZE * np.c_[[-1, 1, -width, width]]
    small = (pixels[points.screen_index, neighbors % pixels.shape[1]] != points.color).all(axis=0)
    distances = np.hypot(*([points.y, points.x] - focus[points.screen_index].T))
    return compute_centroids(points, points.screen_index, small * np.exp(-distances / 8), focus)


class PixelEncoder:
    """Grids of all sprites and of each color channel, their motion, and the last two actions."""

    fit = staticmethod(calibrate)

    def __init__(
        self,
        background: Array,
        change_rates: Array,
        channels: Array,
        avatar_color: Array,
        avatar_weights: Array,
    ) -> None:
        self.background, self.change_rates, self.channels = background, change_rates, channels
        self.avatar_color, self.avatar_weights = avatar_color, avatar_weights
        self.flat_background = background == np.roll(background, 1, axis=1)
        height, width = shape = background.shape
        self.sprite_grids = {
            "center": Grid(shape, 2, [17, 34, 51, 68, 85, 102], [16, 32, 48, 64, 80]),
            "avatar": Grid(shape, 2, [6, 14, 28, 56, 112], [4, 9, 18, 36, 72]),
            "focus": Grid(shape, 2, [4, 10, 24, 64], [4, 10, 24, 64]),
        }
        self.color_grids = {
            "center": Grid(shape, 4, [25, 50, 75, 100], [25, 50, 75]),
            "avatar": Grid(shape, 4, [12, 36, 90], [8, 24, 60]),
        }
        self.motion_encoder = TwoHotEncoder(
            avatar_y=(0, height, 22), avatar_x=(0, width, 21),
            avatar_velocity_y=(-8, 8, 7), avatar_velocity_x=(-8, 8, 7),
            focus_y=(0, height, 22), focus_x=(0, width, 17),
            focus_heading=(-np.pi, np.pi, 25), focus_speed=(0, 20, 6),
        )  # fmt: skip
        self.state_dtype = np.dtype([
            ("screen", "u1", shape), ("action", "i8"),
            ("center", "f8", 2), ("avatar", "f8", 2), ("focus", "f8", 2),
            ("sprites", "f4", sum(grid.size for grid in self.sprite_grids.values())),
            ("colors", "f4", sum(grid.size for grid in self.color_grids.values()) * CHANNEL_COUNT),
            ("centroids", "f8", (CHANNEL_COUNT, 2)),
        ])  # fmt: skip
        self.size = self(background[None], None, np.zeros(1, int))[0].size

    def __call__(self, screens: Array, state: Array | None, action: Array) -> tuple[Array, Array]:
        current = np.empty(len(screens), self.state_dtype)
        current["screen"], current["action"], current["colors"] = screens, action, 0
        current["center"] = current["avatar"] = current["focus"] = np.divide(screens.shape[1:], 2)
        previous = current if state is None else state
        points = find_points(screens, self.background)
        self.track_anchors(points, screens, current, previous)
        points = points.select(self.change_rates[points.y, points.x] < MAX_CHANGE_RATE)
        self.count_points(points, screens, current, previous)
        return self.assemble_features(current, previous), current

    def track_anchors(
        self, points: Points, screens: Array, current: Array, previous: Array
    ) -> None:
        """An anchor that is not on the screen keeps its position."""
        weights = (points.color == self.avatar_color) * self.avatar_weights[points.y]
        current["avatar"] = compute_centroids(
            points, points.screen_index, weights, previous["avatar"]
        )
        candidates = detect_changes(points, previous["screen"]) & (weights < MIN_AVATAR_WEIGHT)
        candidates &= self.change_rates[points.y, points.x] < MAX_FOCUS_CHANGE_RATE
        current["focus"] = track_focus(points.select(candidates), screens, previous["focus"])

    def count_points(self, points: Points, screens: Array, current: Array, previous: Array) -> None:
        # A new palette makes every edge of the background a point, but not a sprite.
        sprite_points = points.select(self.flat_background[points.y, points.x])
        images = draw_points(sprite_points, 0 * self.channels, screens, block_size=2)
        current["sprites"] = apply_grids(self.sprite_grids, images, current)

        images = draw_points(points, self.channels, screens, block_size=4)
        colors = apply_grids(self.color_grids, images, current)
        # A sprite that flickers off for a step fades instead of vanishing.
        current["colors"] = np.maximum(colors, previous["colors"] / 2)

        groups = points.screen_index * CHANNEL_COUNT + self.channels[points.color]
        absent = np.full((len(screens) * CHANNEL_COUNT, 2), np.nan)
        centroids = compute_centroids(points, groups, np.ones(len(groups)), absent)
        current["centroids"] = centroids.reshape(-1, CHANNEL_COUNT, 2)

    def assemble_features(self, current: Array, previous: Array) -> Array:
        avatar, focus = current["avatar"], current["focus"]
        # Unlike a velocity, a heading depends on neither the speed nor the frames in a step.
        dy, dx = (focus - previous["focus"]).T
        speed = np.hypot(dy, dx)
        heading = np.where(speed > 0, np.arctan2(dy, dx), np.nan)
        motion = self.motion_encoder(
            *avatar.T, *(avatar - previous["avatar"]).T, *focus.T, heading, speed
        )
        velocities = np.nan_to_num(current["centroids"] - previous["centroids"]).clip(-2, 2) / 4
        parts = [
            *motion,
            current["sprites"],
            current["colors"],
            current["sprites"] - previous["sprites"],
            velocities.reshape(len(current), -1),
            *(s["action"][:, None] == np.arange(ATARI_ACTION_COUNT) for s in (current, previous)),
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def get_named_features(self, features: Array) -> dict[str, Array]:
        named, rest = {}, features[self.motion_encoder.size :]
        for anchor, grid in self.sprite_grids.items():
            values, rest = np.split(rest, [grid.size])
            named[f"sprites_{anchor}"] = values.reshape(grid.shape)
        for anchor, grid in self.color_grids.items():
            values, rest = np.split(rest, [grid.size * CHANNEL_COUNT])
            by_channel = values.reshape(grid.shape[0], CHANNEL_COUNT, -1).swapaxes(1, 2)
            named[f"colors_{anchor}"] = by_channel
        return named | self.motion_encoder.get_named_features(features)
