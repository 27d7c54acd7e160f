"""The Atari features against the emulator's RAM, which nothing outside the tests may read."""

from collections import Counter

import gymnasium
import numpy as np
import pytest

from nprl.envs.factory import EnvFactory
from nprl.envs.vec_env import fit_extractor
from nprl.features.extractor import QUANTIZATION_STEP
from nprl.games import breakout, pong
from nprl.games.pong import PongEncoder

FIRE, RIGHT, LEFT = 1, 2, 3


def generate_frames(game, select_action, count):
    """Grayscale screens, each with the RAM before and after its frame: it can show either."""
    env = gymnasium.make(f"{game}NoFrameskip-v4", obs_type="grayscale")
    env.reset(seed=0)
    ram = env.unwrapped.ale.getRAM().astype(int)
    for _ in range(count):
        screen, _, terminated, _, _ = env.step(select_action(ram))
        before, ram = ram, env.unwrapped.ale.getRAM().astype(int)
        yield screen[None], np.array([before, ram]).T
        if terminated:
            env.reset()


def is_near(actual, candidates, tolerance=0):
    return np.abs(actual - candidates).min() <= tolerance


def test_pong_objects_match_the_ram():
    rng, counts = np.random.default_rng(0), Counter()

    def select_action(ram):
        return rng.integers(4) if rng.random() < 0.5 else RIGHT if ram[54] - 7 < ram[51] else LEFT

    for screen, ram in generate_frames("Pong", select_action, 6000):
        [x], [y], [agent], [opponent] = pong.detect_objects(screen)
        ram_x, ram_y = ram[49] - 49, ram[54] - 14
        if np.isnan(x):
            counts["absent"] += 1
            assert not ((ram_x > 0) & (ram_x < 159) & (ram_y > 34) & (ram_y < 190)).all()
        else:
            counts["at the paddle"] += 138 <= x <= 143 and abs(y - agent) < 10
            counts["inside the wall"] += (ram_y < 34).all() or (ram_y > 190).all()
            assert is_near(x, ram_x, 1) and is_near(y, ram_y.clip(34), 1)
        if not np.isnan(opponent):
            counts["paddles"] += 1
            assert is_near(agent, ram[51] - 5, 2) and is_near(opponent, ram[50] - 7, 2)
    assert len(counts) == 4 and all(counts.values()) and counts["paddles"] > 5500


def test_breakout_objects_match_the_ram():
    rng, counts = np.random.default_rng(0), Counter()

    def select_action(ram):
        offset = ram[99] - ram[72] - 8 + rng.integers(-5, 6)
        return FIRE if ram[101] == 0 or abs(offset) < 5 else RIGHT if offset > 0 else LEFT

    for screen, ram in generate_frames("Breakout", select_action, 12_000):
        [x], [y], [center], [width], [bricks] = breakout.detect_objects(screen)
        ram_x, ram_y = ram[99] - 49, ram[101] + 9
        assert is_near(center - width / 2, ram[72] - 47, 2)
        # Each brick is two bits of RAM's first 36 bytes.
        bits = np.unpackbits(ram[:36].astype(np.uint8), axis=0).sum(axis=0, dtype=int)
        counts.setdefault("spare bits", bits[1] - 2 * 108)
        assert is_near(2 * bricks.sum(), bits - counts["spare bits"])
        counts["bricks gone"] = max(counts["bricks gone"], 108 - bricks.sum())
        if np.isnan(x):
            counts["absent"] += 1
            assert not ((ram_y > 92) & (ram_y < 187) & (ram_x > 6) & (ram_x < 152)).all()
        else:
            counts["at the paddle"] += y > 185 and abs(x - center) < 8
            counts["inside the wall"] += 57 <= y < 90
            assert is_near(x, ram_x, 1) and is_near(y, ram_y, 3)
    assert counts["bricks gone"] > 20
    assert counts["absent"] and counts["at the paddle"] and counts["inside the wall"]


def test_pong_reset_frame_is_detected_despite_its_colors():
    env = gymnasium.make("PongNoFrameskip-v4", obs_type="grayscale")
    first, _ = env.reset(seed=0)
    *_, second = (env.step(0)[0] for _ in range(4))
    assert (first[100, 80], second[100, 80]) == (107, 87)
    [x], _, [agent], _ = pong.detect_objects(first[None])
    assert np.isnan(x) and abs(agent - pong.detect_objects(second[None])[2][0]) <= 2


@pytest.mark.parametrize(
    ("game", "name"),
    [("Pong", "objects"), ("Breakout", "objects"), ("Pong", "diff"), ("Carnival", "pixels")],
)
def test_features_fit_int8_for_any_screen(game, name):
    factory = EnvFactory(f"ALE/{game}-v5")
    extractor, rng = fit_extractor(name, factory, 0), np.random.default_rng(0)
    blank = factory.spaces.make_zero_batch()
    screens = np.concatenate([blank, blank + 255, rng.integers(256, size=blank.shape, dtype="u1")])
    _, state = extractor.extract_initial(screens)
    features, _ = extractor(screens[::-1].copy(), state, np.array([0, 1, 2]))
    assert features.shape == (3, extractor.size) and features.dtype == np.float32
    assert np.array_equal(
        (features / QUANTIZATION_STEP).astype(np.int8) * QUANTIZATION_STEP, features
    )


def test_frame_difference_is_signed():
    extractor = fit_extractor("diff", EnvFactory("ALE/Pong-v5"), 0)
    before, after = np.tile(extractor.statistics["background"], (2, 1, 1, 1))
    before[0, 55, 20] = after[0, 75, 60] = 236
    features, _ = extractor(after, extractor.extract_initial(before)[1], np.zeros(1, int))
    image = features.reshape(80, 80)
    assert (image[10, 10], image[20, 30], np.count_nonzero(image)) == (-1, 1, 2)


def test_pong_velocity_is_independent_of_the_frame_skip():
    def extract_last_features(frames):
        extractor, state = PongEncoder(), None
        for t in frames:
            screen = np.full((1, 210, 160), 87, np.uint8)
            screen[0, 60 + t : 64 + t, 40 + 2 * t : 42 + 2 * t] = 236
            screen[0, 80 + t : 96 + t, 140:144] = 147
            features, state = extractor(screen, state, np.zeros(1, int))
        return features

    for frames_shown in [2, 6, 10, 12], [1, 5, 9, 12]:
        assert np.allclose(
            extract_last_features(frames_shown), extract_last_features([0, 4, 8, 12]), atol=1e-5
        )
