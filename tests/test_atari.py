"""The Atari protocol: frame skip, no-ops, lives, rewards and evaluation."""

import json
from contextlib import closing
from functools import partial
from itertools import cycle, islice

import gymnasium
import numpy as np
import pytest
from helpers import generate_steps, make_vec_env, read_arrays, train
from toy_envs import CounterEnv

import nprl
from nprl.cli import main
from nprl.envs.backends import StepResult
from nprl.envs.factory import EnvFactory
from nprl.envs.rewards import compress_rewards
from nprl.envs.vec_env import VecEnv, generate_env_seeds
from nprl.games import GAMES
from nprl.inference.homework import run_episodic_life


def run_one_episode(envs):
    steps = []
    for step in generate_steps(envs):
        steps.append(step)
        if envs.finished_episodes:
            return steps, envs.pop_finished_episodes()


def create_untrained_agent(env, **settings):
    return train("reinforce", env, steps=1, envs=1, **settings).agent


@pytest.mark.parametrize("source", ["ALE/Breakout-v5", partial(gymnasium.make, "ALE/Breakout-v5")])
def test_breakout_game_has_five_terminations_and_one_score(source):
    with closing(make_vec_env(source)) as envs:
        for _ in range(2):
            steps, [episode] = run_one_episode(envs)
            assert sum(step.terminated[0] for step in steps) == 5
            assert episode.length == len(steps) and not episode.truncated


def test_two_groups_alternate_after_a_first_step_with_zero_rows():
    with closing(make_vec_env("ALE/Pong-v5", env_count=4)) as envs:
        features, inputs, steps = envs.reset(), [], []
        for t in range(5):
            inputs.append((features.copy(), np.full(2, t % 3)))
            transitions, features = envs.step(inputs[-1][1])
            steps.append(transitions)
    assert {len(field) for field in steps[0]} == {0}
    assert [step.env_ids.tolist() for step in steps[1:]] == [[0, 1], [2, 3]] * 2
    np.testing.assert_equal([(step.features, step.actions) for step in steps[1:]], inputs[:-1])


def test_each_pong_point_terminates():
    with closing(make_vec_env("ALE/Pong-v5")) as envs:
        steps, [episode] = run_one_episode(envs)
    assert all(step.terminated[0] == step.done[0] == (step.rewards[0] != 0) for step in steps)
    assert episode.score == sum(step.rewards[0] for step in steps) <= -19


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["FIRE", "RIGHTFIRE", "LEFTFIRE"]),
        ({"ball": "slow"}, ["NOOP", "RIGHT", "LEFT"]),
        ({"obs": "pixels"}, ["NOOP", "FIRE", "RIGHT", "LEFT", "RIGHTFIRE", "LEFTFIRE"]),
    ],
)
def test_agent_keeps_its_action_set(settings, names):
    directory = train("dqn", "ALE/Pong-v5", steps=20, envs=1, replay=1000, **settings).folder
    agent = nprl.load(train("dqn", resume=directory, steps=40).folder)
    action_names = agent.make_env_factory("Pong-v0").action_names
    assert [action_names[action] for action in agent.actions] == names


@pytest.mark.parametrize(("settings", "expected"), [({}, [0, 2, 3]), ({"ball": "fast"}, [1, 4, 5])])
def test_reinforce_defaults_to_the_slow_ball_on_pong(settings, expected):
    agent = train("reinforce", "ALE/Pong-v5", steps=20, envs=1, **settings).agent
    assert list(agent.actions) == expected


def test_training_rewards_are_clipped_and_the_score_is_raw():
    with closing(make_vec_env("ALE/Breakout-v5")) as envs:
        screen = envs.extractor.spaces.make_zero_batch()
        script = iter([(1, False, False, 2), (4, False, False, 1), (7, True, False, 0)])
        envs.groups[0].backend.step_async = lambda actions: None
        envs.groups[0].backend.step_wait = lambda: StepResult(
            screen, *map(np.atleast_1d, next(script)), screen
        )
        steps, [episode] = run_one_episode(envs)
    assert [(step.rewards[0], step.terminated[0]) for step in steps] == [(1, 0), (1, 1), (1, 1)]
    assert episode.score == 12


def test_compressed_rewards_keep_their_sign_and_order():
    rewards = np.array([-9, 0, 1, 400], np.int32)
    assert compress_rewards("assault", rewards, 0.5).tolist() == [-3, 0, 1, 20]
    assert compress_rewards("assault", rewards).tolist() == [-1, 0, 1, 1]


@pytest.mark.parametrize(("settings", "exponent"), [({}, 0.5), ({"reward_exponent": 0}, 0)])
def test_ppo_from_pixels_trains_on_compressed_rewards(settings, exponent):
    directory = train("ppo", "ALE/Assault-v5", steps=600, envs=1, **settings).folder
    count, square_sum = read_arrays(directory / "checkpoint.npz")["reward_totals"]
    assert np.sqrt(square_sum / count) == pytest.approx(21**exponent)  # each enemy scores 21


@pytest.mark.parametrize(
    ("env", "settings"),
    [("ALE/Pong-v5", {"ball": "any"}), ("CartPole-v1", {"reward_exponent": 0.5})],
)
def test_setting_for_other_features_is_rejected(env, settings):
    with pytest.raises(nprl.UserError, match="omit --"):
        train("ppo", env, **settings)


@pytest.mark.parametrize(
    ("env", "frames", "sticky_probability"),
    [
        ("ALE/Pong-v5", 4, 0.25),
        ("PongNoFrameskip-v4", 4, 0),
        ("PongNoFrameskip-v0", 4, 0.25),
    ],
)
def test_id_keeps_its_frame_skip_and_sticky_probability(env, frames, sticky_probability):
    factory = EnvFactory(env)
    [backend] = factory.make_backends(1, 1)
    with closing(backend):
        start = backend.vector_env.reset(seed=0)[1]["episode_frame_number"]
        assert backend.vector_env.step(np.array([0]))[-1]["episode_frame_number"] == start + frames
    assert factory.ale_kwargs["repeat_action_probability"] == sticky_probability
    assert factory.frame_limit == 108_000


def test_pong_v0_skips_two_to_four_frames_and_has_no_noops():
    with closing(EnvFactory("Pong-v0").make_env()) as env:
        frames = [env.reset(seed=0)[1]["episode_frame_number"]]
        frames += [env.step(0)[-1]["episode_frame_number"] for _ in range(40)]
    assert frames[0] == 0 and set(np.diff(frames)) == {2, 3, 4}


def test_episodes_start_with_1_to_30_noops():
    factory = EnvFactory("ALE/Breakout-v5")
    [backend], noop_counts = factory.make_backends(1, 1), set()
    with closing(backend):
        backend.reset(np.array([0]))
        for _ in range(150):
            backend.ensure_noop_start(*backend.vector_env.reset(), np.array([True]))
            noop_counts.add(
                backend.vector_env.step(np.array([0]))[-1]["episode_frame_number"][0] - 4
            )
    assert (min(noop_counts), max(noop_counts)) == (1, 30)


@pytest.mark.parametrize(
    ("game", "name"),
    [("Pong", "objects"), ("Breakout", "objects"), ("Pong", "diff"), ("Pong", "pixels")],
)
def test_act_computes_the_training_features_from_rgb_screens(game, name):
    env_id = f"{game}NoFrameskip-v4"
    agent = create_untrained_agent(env_id, obs=name)
    planned_actions = np.random.default_rng(0).integers(3, size=120)
    action_iterator = cycle(planned_actions[:, None])
    with closing(VecEnv(EnvFactory(env_id), agent.extractor, generate_env_seeds(1, 0))) as envs:
        training_features = [
            step.features
            for step in islice(
                generate_steps(envs, lambda _: next(action_iterator)), len(planned_actions)
            )
        ]
        frames = envs.groups[0].backend.vector_env.step(np.array([0]))[-1]["episode_frame_number"][
            0
        ]

    env, act_features, action_iterator = gymnasium.make(env_id), [], iter(planned_actions[:, None])
    agent.select_actions = lambda features, rng: (
        act_features.append(features) or next(action_iterator)
    )
    env.reset(seed=0)
    for _ in range(frames - 4 * (len(planned_actions) + 1)):  # the same no-op start
        screen, *_ = env.step(0)
    for _ in planned_actions:
        action = agent.act(screen)
        for _ in range(4):
            screen, *_ = env.step(action)
    assert np.array_equal(act_features, training_features)


@pytest.mark.parametrize(("game", "height"), [("Carnival", 214), ("AirRaid", 250)])
def test_taller_games_train_and_play(game, height):
    agent = train("dqn", f"ALE/{game}-v5", steps=60, envs=2, warmup=8, replay=50, batch=4).agent
    env = gymnasium.make(f"ALE/{game}-v5")
    screen, _ = env.reset(seed=0)
    assert len(screen) == height and env.action_space.contains(agent.act(screen))
    with pytest.raises(nprl.UserError, match=f"{height}×160×3"):
        agent.act(screen[..., 0])


def test_agent_that_never_serves_is_truncated_and_reported():
    gymnasium.register(
        "ShortBreakout-v0",
        "ale_py.env:AtariEnv",
        kwargs=gymnasium.spec("ALE/Breakout-v5").kwargs | {"max_num_frames_per_episode": 400},
    )
    agent = create_untrained_agent("ShortBreakout-v0")
    agent.select_actions = lambda features, rng: np.full(len(features), 2)
    result = nprl.evaluate(agent, 3)
    assert (result.scores, result.capped) == ([0, 0, 0], 3)
    assert "3 reached the time limit" in str(result)


def test_evaluation_does_not_favor_short_episodes():
    lengths = cycle([1, 100])
    agent = train("reinforce", CounterEnv, steps=1, envs=2).agent
    result = nprl.evaluate(agent, 10, env=lambda: CounterEnv(next(lengths)))
    assert np.mean(result.lengths) == result.mean == 50.5


@pytest.mark.parametrize(("game", "count"), [("Pong", 1), ("Breakout", 7)])
def test_homework_is_reproducible_and_fails_an_untrained_agent(game, count, monkeypatch, capsys):
    create_untrained_agent(f"ALE/{game}-v5", out="run")
    spec = GAMES[game.lower()]
    env_id, protocol = spec.homework.env_id, spec.homework._replace(episode_count=count)
    monkeypatch.setitem(GAMES, spec.name, spec._replace(homework=protocol))
    for _ in range(2):
        main(["eval", "run", "--homework", "--json"])
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == second and len(first["scores"]) == count
    assert (first["env"], first["passed"]) == (env_id, False)


def test_homework_serves_after_each_lost_life():
    agent = create_untrained_agent("ALE/Breakout-v5")
    agent.act = lambda screen: 3  # always left, never FIRE
    with closing(EnvFactory("BreakoutNoFrameskip-v4").make_env()) as env:
        lives = list(islice(run_episodic_life(agent, env, fire_on_reset=True), 6))
    assert max(life.length for life in lives) < 1000
