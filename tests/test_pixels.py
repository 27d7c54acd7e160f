"""The `pixels` features, on synthetic screens and against the games' own object detectors."""

from contextlib import closing
from functools import cache
from itertools import islice

import numpy as np
import pytest
from helpers import generate_steps, train
from hypothesis import given
from hypothesis import strategies as st

import nprl
from nprl.envs.factory import EnvFactory
from nprl.envs.vec_env import VecEnv, fit_extractor, generate_env_seeds
from nprl.features.calibration import CHANNEL_COUNT, calibrate
from nprl.features.pixels import PixelEncoder
from nprl.features.points import find_points
from nprl.games import breakout, pong

AVATAR, ENEMY, WALL, STEP_COUNT = 200, 120, 60, 400
NOISE_AREA = np.s_[10:30, 100:130]


def draw_screen(*sprites, wall=WALL):
    """Each sprite is (y, x, color), 8 pixels square."""
    screen = np.zeros((210, 160), np.uint8)
    screen[190:, 40:120] = wall
    for y, x, color in sprites:
        screen[y : y + 8, x : x + 8] = color
    return screen


def generate_random_play():
    """Actions 0, 1 and 2 move the avatar left, not at all and right. The enemy ignores them."""
    rng = np.random.default_rng(0)
    actions = rng.integers(3, size=STEP_COUNT // 4).repeat(4)
    avatar_x, enemy_x = 76 + 2 * np.cumsum(actions - 1), rng.integers(150, size=STEP_COUNT)
    return actions, avatar_x % 150, enemy_x


@cache
def create_encoder():
    actions, avatar_x, enemy_x = generate_random_play()
    pairs = zip(avatar_x, enemy_x, strict=True)
    screens = np.array([draw_screen((150, a, AVATAR), (60, e, ENEMY)) for a, e in pairs])
    screens[:, *NOISE_AREA] = np.random.default_rng(0).integers(100, size=(STEP_COUNT, 20, 30))
    return PixelEncoder(**calibrate(screens, actions))


def encode_screens(*screens):
    """The named features and the state after the last screen."""
    encoder, state = create_encoder(), None
    for screen in screens:
        screen[NOISE_AREA] |= encoder.background[NOISE_AREA]
        features, state = encoder(screen[None], state, np.zeros(1, int))
    return encoder.get_named_features(features[0]), state[0]


def test_points_start_the_runs_of_every_second_row():
    screen = draw_screen((20, 30, 5), (20, 38, 6))
    points = find_points(screen[None], draw_screen())
    expected = [(0, y, x, color) for y in (20, 22, 24, 26) for x, color in ((30, 5), (38, 6))]
    assert list(zip(*points, strict=True)) == expected


def test_avatar_is_the_color_that_follows_the_actions():
    assert create_encoder().avatar_color == AVATAR
    # A static sprite of its color, such as a score, hardly moves the anchor.
    _, state = encode_screens(draw_screen((150, 30, AVATAR), (0, 140, AVATAR)))
    assert state["avatar"] == pytest.approx([153, 30], abs=1)


def test_scenery_that_scrolls_with_the_actions_is_not_an_avatar():
    actions, offsets, _ = generate_random_play()
    screens = [draw_screen((50, x // 2, 90), (50, x // 2 + 70, 90)) for x in offsets]
    encoder = PixelEncoder(**calibrate(np.array(screens), actions))
    _, state = encoder(screens[0][None], None, actions[:1])
    assert not encoder.avatar_weights.any() and state["avatar"].tolist() == [[105, 80]]


@given(st.integers(5, 30))
def test_avatar_grids_are_translation_invariant(block_offset):
    first, second = (
        encode_screens(draw_screen((150, x, AVATAR), (130, x + 14, ENEMY)))[0]
        for x in (8, 4 * block_offset)
    )
    for name in "sprites_avatar", "colors_avatar":
        assert first[name].any() and np.allclose(first[name], second[name], atol=1e-6)
    assert not np.allclose(first["sprites_center"], second["sprites_center"])


@given(st.integers(1, 255))
def test_every_color_is_visible_and_known_ones_have_their_own_channel(color):
    named, _ = encode_screens(draw_screen((100, 50, color)))
    [channel] = np.flatnonzero(named["colors_center"].any(axis=(0, 1)))
    known_channels = create_encoder().channels[[AVATAR, ENEMY]]
    assert channel < CHANNEL_COUNT and (channel in known_channels) == (color in (AVATAR, ENEMY))


def test_new_background_color_does_not_change_the_sprite_grids():
    first, second = (encode_screens(draw_screen((60, 20, ENEMY), wall=w))[0] for w in (WALL, 77))
    assert np.array_equal(first["sprites_center"], second["sprites_center"])
    assert not np.array_equal(first["colors_center"], second["colors_center"])


def test_heading_is_independent_of_the_frames_in_a_step():
    def encode_flight(frame_count):
        screens = [draw_screen() for _ in range(3)]
        for step, screen in enumerate(screens):
            y, x = 80 + 2 * frame_count * step, 30 + frame_count * step
            screen[y : y + 4, x : x + 2] = ENEMY
        return encode_screens(*screens)[0]

    slow, fast = encode_flight(2), encode_flight(4)
    assert (
        slow["focus_heading"].any() and slow["focus_speed"].argmax() < fast["focus_speed"].argmax()
    )
    assert np.allclose(slow["focus_heading"], fast["focus_heading"], atol=0.1)


@given(st.integers(0, 2**32 - 1))
def test_features_are_independent_of_the_other_environments(seed):
    rng, encoder, actions = np.random.default_rng(seed), create_encoder(), np.arange(3)
    colors = np.array([0, AVATAR, ENEMY], np.uint8)
    first, second = rng.choice(colors, (2, 3, 210, 160), p=[0.9, 0.05, 0.05])

    def encode_rows(rows):
        state = encoder(first[rows], None, actions[rows])[1]
        return encoder(second[rows], state, actions[rows])[0]

    assert np.allclose(encode_rows([0, 1, 2])[1], encode_rows([1])[0], atol=1e-6)


def test_noise_is_ignored():
    noisy = draw_screen()
    noisy[NOISE_AREA] = np.arange(600).reshape(20, 30) % 100
    named, state = encode_screens(draw_screen(), noisy)
    assert not named["colors_center"].any() and state["focus"].tolist() == [105, 80]


def test_sprite_that_flickers_off_fades():
    visible, _ = encode_screens(draw_screen((60, 20, ENEMY)))
    hidden, _ = encode_screens(draw_screen((60, 20, ENEMY)), draw_screen())
    name = "colors_center"
    assert visible[name].any() and np.array_equal(hidden[name], visible[name] / 2)


@pytest.mark.parametrize(("game", "module"), [("Pong", pong), ("Breakout", breakout)])
def test_anchors_track_the_ball_and_the_paddle(game, module):
    factory, rng = EnvFactory(f"ALE/{game}-v5", ball="any"), np.random.default_rng(0)
    extractor, ball_errors, paddle_errors = fit_extractor("pixels", factory, 0), [], []
    with closing(VecEnv(factory, extractor, generate_env_seeds(1, 1))) as envs:
        for _ in islice(generate_steps(envs, lambda _: rng.integers(4, size=1)), 750):
            state = envs.groups[0].extractor_state
            [x], [y], [paddle], *_ = module.detect_objects(state["screen"])
            if not np.isnan(x):
                ball_errors.append(np.abs(state["focus"][0] - [y + 1, x]).max())
                avatar_y, avatar_x = state["avatar"][0]  # a point is a sprite's left edge
                paddle_errors.append(abs((avatar_y if game == "Pong" else avatar_x + 8) - paddle))
    assert len(ball_errors) > 250 and np.mean(np.array(ball_errors) > 2) < 0.05
    # A wall can hide half of the paddle, and Breakout's ball has its color and passes its rows.
    assert np.mean(np.array(paddle_errors) > 8) < 0.1


def test_asteroids_ship_and_rocks_are_visible_together_in_training_and_in_act():
    def shows_both(screen):
        field, ship_color = screen[20:], 161
        return (field == ship_color).any() and np.count_nonzero(field[field != ship_color]) > 100

    agent = nprl.load(train("ppo", "ALE/Asteroids-v5", steps=1, envs=1))
    with closing(VecEnv(agent.make_env_factory(), agent.extractor, np.array([0]))) as envs:
        steps = islice(generate_steps(envs), 20)
        assert all(shows_both(envs.groups[0].extractor_state["screen"][0]) for _ in steps)
    with agent.make_env() as env:
        env.reset(seed=0)
        start_frame = env.unwrapped.ale.getEpisodeFrameNumber()
        for _ in range(20):
            agent.act(env.step(0)[0])
            assert shows_both(agent.extractor_state["screen"][0])
        assert env.unwrapped.ale.getEpisodeFrameNumber() == start_frame + 20 * 4


@pytest.mark.parametrize(
    ("env", "expected"),
    [("ALE/YarsRevenge-v5", True), ("ALE/Pong-v5", False), ("Asteroids-v4", False)],
)
def test_only_flicker_that_the_frame_skip_hides_is_detected(env, expected):
    assert EnvFactory(env).has_hidden_sprites() == expected


def test_pixels_use_no_knowledge_of_pong():
    pong_agent, other_agent = (
        train("ppo", f"ALE/{game}-v5", obs="pixels", steps=1, envs=1).agent
        for game in ("Pong", "Seaquest")
    )
    assert vars(pong_agent.config) == vars(other_agent.config) | {"env": "ALE/Pong-v5"}
    assert len(pong_agent.actions) == 6 and not pong_agent.make_env_factory().terminates_on_reward
