"""Presents a file of an older format version as the current one. docs/format.md lists the changes.

A migration edits `archive.header` and registers array functions in `archive.migrated_arrays`.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nprl.core import Array
from nprl.features.spaces import MAX_OBSERVATION_SIZE, get_flat_size, list_category_counts

if TYPE_CHECKING:
    from nprl.storage.archive import Archive

FROZEN_COUNT = 1e30  # running statistics with this count no longer change


def migrate_version_1(archive: "Archive") -> None:
    """Version 1 has no reward normalization, novelty bonus, environment keywords or rewards.csv."""
    header = archive.header
    header["reward_scale"] = 1.0
    header["config"] = {
        "ball": "fast",
        "env_kwargs": {},
        "reward_rms": 0.0,
        "novelty_bonus": 0.0,
        "bonus_fraction": 1.0,
    } | header["config"]
    archive.migrated_arrays["reward_totals"] = partial(np.zeros, 2)
    archive.migrated_arrays["rewards.csv"] = partial(np.frombuffer, b"step,seconds,reward\n", "u1")
    if not header["spaces"]["game"]:
        migrate_flat_version_1(archive)


def migrate_flat_version_1(archive: "Archive") -> None:
    """Its inputs were asinh((x − centre) / scale) of the one-hot expanded observation, with fixed
    statistics, and bins if at most 64 components varied. The replay buffer stored those inputs."""
    layout = archive.header["spaces"]["layout"]
    if (size := get_flat_size(layout)) > MAX_OBSERVATION_SIZE:
        raise ValueError(f"the observation has {size:,} values")
    centre, scale = (archive.read_array(f"view.{n}", (size,), float) for n in ("centre", "scale"))
    category_counts = np.array(list_category_counts(layout))
    widths = np.maximum(category_counts, 1)
    offsets = widths.cumsum() - widths
    continuous = offsets[category_counts == 0]
    varying = ((centre != 0) | (scale != 1))[continuous]

    def decode_observations(name: str) -> Array:
        inputs = archive.read_stored_array(name, archive.open_array(name)[1], np.float32)
        observations = centre[offsets] + scale[offsets] * np.sinh(inputs[:, offsets], dtype=float)
        for index in np.flatnonzero(category_counts):
            one_hot = inputs[:, offsets[index] : offsets[index] + widths[index]]
            observations[:, index] = one_hot.argmax(axis=1)
        return observations

    archive.migrated_arrays |= {
        "view.count": lambda: np.full(1, FROZEN_COUNT),
        "view.mean": lambda: centre[continuous],
        "view.variance": lambda: (scale[continuous] / 3) ** 2,
        "view.binned": lambda: varying & (varying.sum() <= 64),
        "view.one_hot_value": lambda: np.arcsinh([1.0]),
        "replay.inputs": partial(decode_observations, "replay.inputs"),
        "replay.next_inputs": partial(decode_observations, "replay.next_inputs"),
    }


def migrate_version_2(archive: "Archive") -> None:
    """Version 2 has other `pixels` features, and never max-pools."""
    header = archive.header
    obs = header["config"]["obs"]
    header |= {"encoder": "pixels-v1" if obs == "pixels" else obs, "max_pool": False}


MIGRATIONS = {1: migrate_version_1, 2: migrate_version_2}  # from each version to the next
