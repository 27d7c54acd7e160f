"""The algorithms over many updates: clipping, periods, schedules and metrics."""

from itertools import islice

import numpy as np
import pytest
from helpers import make_vec_env
from numpy.testing import assert_allclose
from toy_envs import CounterEnv

from nprl.algorithms.dqn import DQN, DQNConfig
from nprl.algorithms.pg import PGConfig, PolicyGradient
from nprl.algorithms.replay_buffer import ReplayBatch
from nprl.checks.updates import EXTRACTOR, compute_policy_terms, generate_transitions
from nprl.features.extractor import create_extractor
from nprl.features.spaces import EnvSpaces
from nprl.training.configuration import create_config_and_factory


@pytest.mark.parametrize(
    ("config_class", "overrides"), [(PGConfig, {}), (DQNConfig, {}), (DQNConfig, {"double": True})]
)
def test_default_commands_run_the_class_defaults(config_class, overrides):
    config, _ = create_config_and_factory(config_class(**overrides), overrides, None)
    # The features and the action set depend on the game, so they cannot be class defaults.
    assert config == config_class(env=config.env, obs="objects", ball=config.ball, **overrides)


def test_ppo_keeps_the_policy_near_the_one_that_collected_the_batch():
    def measure_ratio_change(clip):
        config = PGConfig(ppo=True, clip=clip, epochs=100, minibatch=6, entropy_bonus=0, lr=1e-3)
        algorithm = PolicyGradient(config, EXTRACTOR)
        batch = generate_transitions(np.random.default_rng(0), 4, 3)
        old_pi, _ = compute_policy_terms(algorithm.policy, batch)
        algorithm.update(batch)
        assert algorithm.optimizers["policy"].t == algorithm.optimizers["critic"].t == 200
        return np.abs(compute_policy_terms(algorithm.policy, batch)[0] / old_pi - 1).mean()

    assert measure_ratio_change(0.05) < measure_ratio_change(1) / 2


@pytest.mark.parametrize("env_count", [1, 16])
@pytest.mark.parametrize(("update_every", "sync_every"), [(3, 7), (7, 1), (20, 3)])
def test_update_and_sync_periods_are_exact(env_count, update_every, sync_every):
    envs, targets = make_vec_env(CounterEnv, env_count), []
    config = DQNConfig(
        update_every=update_every, sync_every=sync_every, warmup=20, batch=4, width=4
    )
    algorithm = DQN(config, envs.extractor)
    update = algorithm.update
    algorithm.update = lambda x: targets.append(algorithm.target.params.tobytes()) or update(x)
    list(islice(algorithm.train(envs), 320 // env_count))
    assert len(targets) == 300 // update_every
    targets.append(algorithm.target.params.tobytes())
    sync_indices = [i for i in range(1, len(targets)) if targets[i] != targets[i - 1]]
    assert sync_indices == list(range(sync_every, len(targets), sync_every))


def test_schedules_are_functions_of_the_step_count():
    config = DQNConfig(steps=1000, explore_steps=100, epsilon=0.1, lr=0.01, bonus_fraction=0.5)
    algorithm, features = DQN(config, EXTRACTOR), np.ones((20_000, 1))
    greedy_action = algorithm.online(EXTRACTOR.compute_inputs(features[:1])).argmax()
    for algorithm.steps, epsilon, bonus_weight in (0, 1, 1), (50, 0.55, 0.9), (750, 0.1, 0):
        other_rate = (algorithm.select_actions(features) != greedy_action).mean()
        assert other_rate == pytest.approx(epsilon * 2 / 3, abs=0.01)
        assert algorithm.bonus_weight == pytest.approx(bonus_weight)
    initial_params = algorithm.online.params.copy()
    algorithm.apply_gradient("q", np.ones_like(initial_params))
    assert_allclose(initial_params - algorithm.online.params, 0.0025, rtol=1e-3)


def test_prepared_batch_has_scaled_rewards_and_a_centered_novelty_bonus():
    algorithm = DQN(
        DQNConfig(reward_rms=2, novelty_bonus=3, bonus_fraction=0.5, steps=1200), EXTRACTOR
    )
    visits = generate_transitions(np.random.default_rng(0), 300)
    algorithm.update_statistics(
        visits._replace(features=np.zeros((300, 1)), rewards=np.arange(300) % 2 * 8)
    )
    states = np.array([[0.0], [1]])
    batch = algorithm.prepare_batch(
        ReplayBatch(states, None, np.array([8.0, 0]), states[::-1], None)
    )
    # The counts are 400 and 100, so the novelties are 0.05 and 0.1. The bonus has weight 3 × 0.5.
    assert_allclose(batch.rewards, [2 - 1.5 * 0.025, 1.5 * 0.025], rtol=1e-6)
    assert batch.features.tolist() == batch.next_features[::-1].tolist() == [[3, 0, 0], [0, 3, 0]]


@pytest.mark.parametrize("method", ["actor_critic", "ppo"])
def test_policy_metrics_are_from_before_the_update(method):
    config = PGConfig(**{method: True}, epochs=1, critic_steps=1, reward_rms=1)
    algorithm = PolicyGradient(config, EXTRACTOR)
    algorithm.reward_normalizer.update(np.array([3.0]))
    batch = generate_transitions(np.random.default_rng(0), 4, 3)
    _, advantages = algorithm.compute_returns_and_advantages(batch)
    value = algorithm.critic(batch.features).mean()
    pi, entropy = compute_policy_terms(algorithm.policy, batch)
    assert algorithm.update(batch) == pytest.approx(
        {
            "loss": 0 if method == "ppo" else -(np.log(pi).ravel() * advantages).mean(),
            "entropy": entropy,
            "grad_norm": np.linalg.norm(algorithm.optimizers["policy"].m) * 10,
            "value_loss": ((3 * advantages) ** 2).mean() / 2,
            "value": 3 * value,
        },
        abs=1e-5,
    )


def test_q_metrics_are_from_before_the_update():
    algorithm = DQN(DQNConfig(replay=1, reward_rms=1), EXTRACTOR)
    algorithm.reward_normalizer.update(np.array([3.0]))
    features, actions, rewards, *_ = generate_transitions(np.random.default_rng(0), 12)
    errors = algorithm.online(features)[range(12), actions] - rewards
    metrics = algorithm.update(ReplayBatch(features, actions, rewards, features, np.zeros(12)))
    norm = np.linalg.norm(algorithm.optimizers["q"].m) * 10
    expected = {"loss": (9 * errors**2).mean() / 2, "value": 3 * rewards.mean(), "grad_norm": norm}
    assert metrics == pytest.approx(expected, abs=1e-5)


def test_reinforce_updates_in_a_nonterminating_episode():
    envs = make_vec_env(lambda: CounterEnv(terminated=False))
    algorithm = PolicyGradient(PGConfig(envs=1, batch=10, horizon=5), envs.extractor)
    all_metrics = list(islice(algorithm.train(envs), 30))
    assert [step for step, metrics in enumerate(all_metrics, 1) if metrics] == [10, 20, 30]
    assert algorithm.steps == 30


def test_seed_determines_the_initial_weights():
    first, same, other = (DQN(DQNConfig(seed=s), EXTRACTOR).online.params for s in (1, 1, 2))
    assert (first == same).all() and (first != other).any()


def test_replay_stores_one_byte_per_screen_feature():
    extractor = create_extractor("objects", EnvSpaces("pong", ["screen", 210], [0, 1, 2]))
    algorithm = DQN(DQNConfig(replay=10), extractor)
    assert algorithm.replay_buffer.storage.features.nbytes == 10 * extractor.size
    assert list(algorithm.networks) == ["q", "target"]  # the names in a checkpoint
