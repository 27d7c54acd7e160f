"""The rule-based agents, and hit detection against the emulator's RAM."""

import gymnasium
import numpy as np
import pytest
from helpers import train

import nprl
from nprl.envs.rewards import HitDetector
from nprl.experiments.metrics import collect_transitions, measure_hit_rate
from nprl.games import GAMES
from nprl.inference.rule_based import predict_intercept


def test_intercept_includes_reflections():
    speeds = np.array([1, 3, -3, 7])
    assert predict_intercept(np.array(15), speeds, np.array(3), (10, 20)).tolist() == [
        18,
        16,
        14,
        16,
    ]


@pytest.mark.parametrize(("game", "min_rate"), [("Pong", 90), ("Breakout", 93)])
def test_rule_based_agent_returns_nearly_every_ball(game, min_rate):
    [rate] = measure_hit_rate(nprl.load(f"rule:{game}"), 5000, f"{game}NoFrameskip-v4").values()
    assert rate > min_rate


def test_rule_based_agent_wins_most_points_of_pong():
    rewards = np.concatenate([t.rewards for t in collect_transitions(nprl.load("rule:pong"), 9000)])
    assert np.sum(rewards > 0) > np.sum(rewards < 0)


@pytest.mark.parametrize(
    ("game", "address", "min_position"), [("Pong", 49, 170), ("Breakout", 101, 150)]
)
def test_detected_hits_match_the_ram(game, address, min_position):
    env, agent = gymnasium.make(f"{game}NoFrameskip-v4"), nprl.load(f"rule:{game}")
    rng, hits, hit_count, positions = (
        np.random.default_rng(0),
        HitDetector(GAMES[game.lower()], 1),
        0,
        [],
    )
    screen, info = env.reset(seed=0)
    for _ in range(1500):
        action = agent.act(screen) if rng.random() < 0.9 else rng.choice(agent.actions)
        lives, done = info["lives"], False
        for _ in range(4):
            screen, reward, terminated, _, info = env.step(action)
            done |= info["lives"] < lives or (game == "Pong" and reward != 0)
            positions.append(int(env.unwrapped.ale.getRAM()[address]))
        hit_count += hits(agent.extractor.spaces.preprocess(screen)[None], np.array([done]))[0]
        if terminated:
            screen, info = env.reset()
    positions = np.array(positions)[np.diff(positions, prepend=-1) != 0]
    moves = np.diff(positions)
    reversals = (
        (moves[:-1] > 0) & (moves[1:] < 0) & (moves[1:] > -12) & (positions[1:-1] > min_position)
    )
    assert (
        hit_count > 10 and 0 <= reversals.sum() - hit_count <= 1
    )  # the last may be too recent to detect


def test_hit_reward_is_added_after_clipping_and_does_not_terminate():
    steps = list(collect_transitions(nprl.load("rule:pong"), 1400, hit_reward=2.5))
    rewards, terminated = np.array([(step.rewards, step.terminated) for step in steps]).swapaxes(
        0, 1
    )
    assert (rewards == 2.5).sum() > 7 and not terminated[rewards == 2.5].any()


def test_hit_reward_changes_the_learning_and_not_the_logged_score():
    settings = {"steps": 2400, "envs": 2, "batch": 64, "lr": 1e-6}
    unshaped, shaped = (train("actor-critic", hit_reward=x, **settings) for x in (0, 0.25))
    scores = np.loadtxt(shaped.folder / "episodes.csv", delimiter=",", skiprows=1, ndmin=2)[:, 3]
    assert len(scores) and not (scores % 1).any() and (scores < -15).all()
    assert (
        unshaped.agent.networks["critic"].params != shaped.agent.networks["critic"].params
    ).any()
