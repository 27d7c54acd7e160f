"""Trains PPO with one part of the `pixels` design removed at a time, for chapter 6's table.

Each run is recorded in ablation.jsonl when it ends, so the command can be stopped and repeated.
"""

from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from processes import BENCHMARKS_DIRECTORY, CPU_COUNT
from records import downsample_curve, read_records, write_record
from tables import DOCS_DIRECTORY, replace_table

import nprl
from nprl.experiments.study_report import format_markdown_table
from nprl.features.pixels import PixelEncoder
from nprl.features.pixels_v1 import PixelEncoderV1
from nprl.inference.statistics import format_mean

RESULTS_PATH = BENCHMARKS_DIRECTORY / "ablation.jsonl"
GAMES, STEPS, SEED = ["Assault", "MsPacman", "YarsRevenge", "Breakout"], 500_000, 200


class WithoutColors(PixelEncoder):
    def count_points(self, points: Any, screens: Any, current: Any, previous: Any) -> None:
        super().count_points(points, screens, current, previous)
        current["colors"] = current["centroids"] = 0


class WithoutAvatar(PixelEncoder):
    def track_anchors(self, points: Any, screens: Any, current: Any, previous: Any) -> None:
        super().track_anchors(points, screens, current, previous)
        current["avatar"] = current["center"]


class WithoutFocus(PixelEncoder):
    def track_anchors(self, points: Any, screens: Any, current: Any, previous: Any) -> None:
        super().track_anchors(points, screens, current, previous)
        current["focus"] = current["center"]


VARIANTS: dict[str, tuple[type, dict[str, Any]]] = {
    "everything": (PixelEncoder, {}),
    "no colors": (WithoutColors, {}),
    "no avatar": (WithoutAvatar, {}),
    "no focus": (WithoutFocus, {}),
    "the sign of the reward": (PixelEncoder, {"reward_exponent": 0}),
    "one foreground mask and the focus": (PixelEncoderV1, {}),
}


def measure_run(variant: str, game: str) -> None:
    encoder_class, settings = VARIANTS[variant]
    with TemporaryDirectory() as out, patch("nprl.features.extractor.PixelEncoder", encoder_class):
        result = nprl.train_pg(
            f"ALE/{game}-v5", ppo=True, obs="pixels", steps=STEPS, seed=SEED, out=out,
            threads=1, eval_episodes=0, quiet=True, **settings,
        )  # fmt: skip
        # Not evaluation seed 0, because these runs guide the design.
        scores = nprl.evaluate(result.agent, seed=SEED, threads=1).scores
        record = {"row": f"{game}: {variant}", "seed": SEED, "config": asdict(result.agent.config)}
        write_record(
            RESULTS_PATH, record | {"scores": scores, "curve": downsample_curve(result.folder)}
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--games", nargs="*", choices=GAMES, default=GAMES)
    options, records = parser.parse_args(), read_records(RESULTS_PATH)
    runs = [(variant, game) for variant in options.variants for game in options.games]
    with ProcessPoolExecutor(CPU_COUNT) as pool:
        pending = [run for run in runs if (f"{run[1]}: {run[0]}", SEED) not in records]
        for future in [pool.submit(measure_run, *run) for run in pending]:
            future.result()
    cells = {row: format_mean(r["scores"]) for (row, _), r in read_records(RESULTS_PATH).items()}
    variants = [v for v in VARIANTS if any(f"{g}: {v}" in cells for g in GAMES)]
    rows = [{"": v} | {g: cells.get(f"{g}: {v}", "not run") for g in GAMES} for v in variants]
    replace_table(DOCS_DIRECTORY / "course/6-features.md", "ablation", format_markdown_table(rows))


if __name__ == "__main__":
    main()
