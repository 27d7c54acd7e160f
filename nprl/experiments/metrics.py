"""The metrics that the studies measure on an agent, always on evaluation seeds."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count, islice

import numpy as np

from nprl.algorithms.base import Metrics
from nprl.algorithms.buffers import EpisodeBuffer, stack_transitions
from nprl.core.losses import compute_policy_gradient_loss
from nprl.core.policy import gather_actions
from nprl.core.returns import compute_discounted_returns, subtract_baseline
from nprl.envs.vec_env import Transitions, VecEnv, generate_env_seeds
from nprl.games.pong import ACTION_DIRECTIONS, PONG
from nprl.inference.agent import Agent
from nprl.inference.evaluation import generate_transitions
from nprl.inference.playback import PlaybackStep, play_episode
from nprl.inference.rule_based import RuleBasedAgent

MeasureFunction = Callable[[Agent, int], Metrics]  # the int is the number of steps to run

ENV_COUNT = 7  # odd, so that there is one backend and each step contains every environment
BALL_OFFSETS = range(-32, 33, 8)  # ball minus paddle, in pixels


def collect_transitions(
    agent: Agent, steps: int, env: str | None = None, hit_reward: float = 0
) -> Iterator[Transitions]:
    factory, seeds = agent.make_env_factory(env), generate_env_seeds(ENV_COUNT, 0, evaluation=True)
    with closing(VecEnv(factory, agent.extractor, seeds, 1, hit_reward)) as envs:
        yield from islice(generate_transitions(agent, envs, seed=0), steps // ENV_COUNT)


def measure_gradient_variance(agent: Agent, steps: int) -> Metrics:
    """The variance of REINFORCE's gradient across batches, summed over the parameters: with the
    agent's baseline, divided by that with no baseline on the same batches."""
    config, policy = vars(agent.config), agent.networks["policy"]
    buffer = EpisodeBuffer(ENV_COUNT, min(config["batch"], steps // 20), config["horizon"])
    gradients, return_stds = [], []
    for transitions in collect_transitions(agent, steps):
        buffer.add(transitions)
        if buffer.is_full():
            batch = buffer.pop_batch()
            returns = compute_discounted_returns(batch.rewards, batch.done, config["gamma"])
            logits, layer_inputs = policy.forward(agent.extractor.compute_inputs(batch.features))
            d_logits = [
                compute_policy_gradient_loss(logits, batch.actions, advantages)[1]
                for advantages in (subtract_baseline(returns, config["baseline"]), returns)
            ]
            gradients.append([policy.backward(layer_inputs, d) for d in d_logits])
            return_stds.append(returns.std())
    variance, reference_variance = np.var(gradients, axis=0).sum(axis=1)
    if config["baseline"] == "normalize":  # it also rescales the gradient, which Adam cancels
        variance *= np.mean(return_stds) ** 2
    return {"gradient variance, as a share of no baseline's": float(variance / reference_variance)}


def measure_overestimation(agent: Agent, steps: int) -> Metrics:
    """Q of the actions taken, against the discounted return that followed them."""
    batch = stack_transitions(collect_transitions(agent, steps))
    returns = compute_discounted_returns(batch.rewards, batch.done, agent.config.gamma)
    # The returns of the last steps lack their later rewards. γ⁵⁰⁰ is under 1%.
    rows = np.s_[: max(len(returns) - 500, len(returns) // 2)]
    q = agent.compute_logits_or_q(np.concatenate(batch.features[rows]))
    predicted = float(gather_actions(q, batch.actions[rows].ravel()).mean())
    actual = float(returns[rows].mean())
    return {
        "predicted Q": predicted,
        "return obtained": actual,
        "predicted minus obtained": predicted - actual,
    }


def measure_hit_rate(agent: Agent, steps: int, env: str | None = None) -> Metrics:
    """The percentage of arriving balls that the agent returns."""
    hits = misses = 0
    # The game's rewards are integers, so a fractional part of 0.5 identifies a hit.
    for transitions in collect_transitions(agent, steps, env, hit_reward=0.5):
        hits += int(np.count_nonzero(transitions.rewards % 1))
        misses += int(np.count_nonzero(transitions.terminated & (transitions.rewards < 1)))
    return {"balls returned, %": 100 * hits / max(1, hits + misses)}


def generate_playback_steps(agent: Agent) -> Iterator[PlaybackStep]:
    with agent.make_env() as env:
        for seed in count():
            yield from play_episode(agent, env, seed)


def measure_rule_agreement(agent: Agent, steps: int) -> Metrics:
    """Compares the agent with Pong's rule while the ball approaches in the agent's half.

    Also returns the agent's and the rule's mean direction (+1 is down) at each ball offset.
    """
    rule, rows, previous_x = RuleBasedAgent(PONG), [], np.inf
    for step in islice(generate_playback_steps(agent), steps // 3):
        rule.act(step.image)
        rule_action, rule.previous_action = rule.previous_action[0], np.array([step.action_index])
        screens = agent.extractor.spaces.preprocess(step.image)[None]
        [x], [y], [paddle] = PONG.locate_ball_and_paddle(screens)
        if max(previous_x, 80) < x < 140:
            _, up, down = pi = np.asarray(step.thought.probabilities)
            rows.append((y - paddle, pi[rule_action], down - up, ACTION_DIRECTIONS[rule_action]))
        previous_x = x
    offsets, agreement, agent_directions, rule_directions = np.array(rows).T
    metrics = {"agreement with the rule, %": 100 * float(agreement.mean())}
    for offset in BALL_OFFSETS:
        if (in_bin := np.abs(offsets - offset) <= 4).any():
            metrics[f"agent at {offset}"] = float(agent_directions[in_bin].mean())
            metrics[f"rule at {offset}"] = float(rule_directions[in_bin].mean())
    return metrics
