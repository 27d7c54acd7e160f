"""What `pixels` estimates about a game, from T consecutive screens of random play."""

import numpy as np

from nprl.core import Array
from nprl.features.points import Points, compute_centroids, detect_changes, find_points

COLOR_COUNT = 256
CHANNEL_COUNT, SHARED_CHANNEL_COUNT = 8, 2
MAX_CHANGE_RATE = 0.5  # a pixel that changes in more of the steps is treated as noise
MAX_AVATAR_RADIUS = 12  # pixels
MIN_AVATAR_SCORE = 0.04  # the R² of an avatar exceeds that of unrelated actions by at least this


def fit_background(screens: Array, actions: Array) -> dict[str, Array]:
    """Each pixel's median, over every fifth screen.   (T, H, W) → (H, W)"""
    samples = np.sort(screens[::5], axis=0, kind="stable")
    return {"background": samples[len(samples) // 2].copy()}


def assign_channels(moving_points: Points, screen_count: int) -> Array:
    """A channel for each of the colors that move most. All others, even unseen, share the rest."""
    counts = np.zeros((screen_count, COLOR_COUNT))
    np.add.at(counts, (moving_points.screen_index, moving_points.color), 1)
    # The root favors a small sprite that is always moving over a rare flash of the whole screen.
    ranking = np.argsort(-np.sqrt(counts).sum(axis=0), kind="stable")
    ranks, own_count = np.argsort(ranking), CHANNEL_COUNT - SHARED_CHANNEL_COUNT
    return np.where(ranks < own_count, ranks, own_count + ranks % SHARED_CHANNEL_COUNT)


def compute_controllability(positions: Array, actions: Array) -> float:
    """R² of the regression of the direction of motion on the last two actions, on the better axis.

    positions: (T, 2), NaN where absent; actions: (T,)
    """
    directions = np.sign(np.nan_to_num(np.rint(np.diff(positions, axis=0))))
    directions -= directions.mean(axis=0)
    one_hot = np.eye(actions.max() + 1)[actions]
    inputs = np.hstack([one_hot[1:], one_hot[:-1]])
    predictions = inputs @ np.linalg.lstsq(inputs, directions)[0]
    # The added term keeps a color that moved only a few times from scoring high by chance.
    return float(max(predictions.var(axis=0) / (directions.var(axis=0) + 0.05)))


def is_compact(sprite: Points, weights: Array, centroids: Array) -> bool:
    """Whether, on most screens, the mean horizontal distance from the centroid is small."""
    excess = np.abs(sprite.x - centroids[sprite.screen_index, 1]) - MAX_AVATAR_RADIUS
    return bool(np.sign(np.bincount(sprite.screen_index, weights * excess)).sum() <= 0)


def find_avatar(points: Points, moving: Array, actions: Array, height: int) -> dict[str, Array]:
    """The compact color that the actions control best, and each row's weight in its centroid.

    Weighting the rows in which it moves separates it from a score or a ball of the same color.
    If the game has no avatar, all weights are 0.
    """
    best_score, best_color, best_weights = MIN_AVATAR_SCORE, 0, np.zeros(height)
    absent = np.full((len(actions), 2), np.nan)
    for color in np.unique(points.color[moving]):
        mask = points.color == color
        row_counts = np.bincount(points.y[mask & moving], minlength=height)
        weights, sprite = (row_counts / row_counts.max() + 0.01) ** 2, points.select(mask)
        centroids = compute_centroids(sprite, sprite.screen_index, weights[sprite.y], absent)
        chance = compute_controllability(centroids, actions[::-1])
        score = compute_controllability(centroids, actions) - chance
        # The actions can also scroll the scenery, but that is not compact.
        if score > best_score and is_compact(sprite, weights[sprite.y], centroids):
            best_score, best_color, best_weights = score, color, weights
    return {"avatar_color": np.array([best_color], np.uint8), "avatar_weights": best_weights}


def calibrate(screens: Array, actions: Array) -> dict[str, Array]:
    """PixelEncoder's arguments. actions[t] led to screens[t]."""
    background = fit_background(screens, actions)["background"]
    points = find_points(screens, background)
    previous_screens = np.roll(screens, 1, axis=0)
    change_rates = (screens != previous_screens).mean(axis=0, dtype=np.float32)
    moving = detect_changes(points, previous_screens)
    moving &= change_rates[points.y, points.x] < MAX_CHANGE_RATE
    return {
        "background": background,
        "change_rates": change_rates,
        "channels": assign_channels(points.select(moving), len(screens)).astype(np.uint8),
        **find_avatar(points, moving, actions, len(background)),
    }
