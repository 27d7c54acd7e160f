"""Trains Stable-Baselines3 or SBX on the workload of an nprl config. It runs in the peers' venv.

The peer gets nprl's environments, features, rewards, layer sizes, batch sizes and update count.
"""

import json
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from nprl.algorithms import CONFIG_CLASSES
from nprl.algorithms.config import Config
from nprl.core import Array
from nprl.core.mlp import MLP
from nprl.envs.backends import StepResult
from nprl.envs.factory import EnvFactory
from nprl.envs.rewards import compress_rewards, compute_terminated
from nprl.envs.vec_env import EpisodeStatistics, fit_extractor, generate_env_seeds
from nprl.inference.agent import Agent
from nprl.resources import resolve_cpu_count
from nprl.storage.archive import write_archive
from nprl.storage.log import TrainingLog

TRAIN_PERIOD = 256  # steps between DQN's groups of updates; SBX compiles each group into one call


class VecEnvAdapter(VecEnv):
    """nprl's backends and feature extractor, which are faster than the peers' wrappers."""

    def __init__(self, config: Config, run_directory: Path) -> None:
        factory = EnvFactory(config.env, ball=config.ball)
        self.extractor = fit_extractor(config.obs, factory, config.seed)
        self.backends = factory.make_backends(config.envs, resolve_cpu_count("threads", None))
        self.seeds, self.steps = generate_env_seeds(config.envs, config.seed), 0
        self.env_actions = np.array(factory.spaces.actions)
        self.terminates_on_reward = factory.terminates_on_reward
        self.scores, self.lengths, self.lives = np.zeros((3, config.envs))
        self.run_directory, self.log = run_directory, TrainingLog()
        self.log.write_files(run_directory)
        feature_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.extractor.size,))
        action_space = gymnasium.spaces.Discrete(len(self.env_actions))
        super().__init__(config.envs, feature_space, action_space)

    def split_by_backend(self, values: Array) -> Any:
        return zip(self.backends, values.reshape(len(self.backends), -1), strict=True)

    def reset(self) -> Array:
        batches = [backend.reset(seeds) for backend, seeds in self.split_by_backend(self.seeds)]
        features, self.extractor_state = self.extractor.extract_initial(np.concatenate(batches))
        return self.compute_inputs(features)

    def compute_inputs(self, features: Array) -> Array:
        """Normalizes on arrival, as the peers' VecNormalize does."""
        self.extractor.update_statistics(features)
        return self.extractor.compute_inputs(features)

    def step_async(self, actions: Array) -> None:
        self.actions, self.steps = actions, self.steps + len(actions)
        for backend, env_actions in self.split_by_backend(self.env_actions[actions]):
            backend.step_async(env_actions)

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        results = [backend.step_wait() for backend in self.backends]
        result = StepResult(*map(np.concatenate, zip(*results, strict=True)))
        features, self.extractor_state = self.extractor(
            result.next_observations, self.extractor_state, self.actions
        )
        game = self.extractor.spaces.game
        rewards = compress_rewards(game, result.rewards)
        terminated = compute_terminated(result, self.lives, self.terminates_on_reward)
        was_reset = result.terminated | result.truncated
        self.scores += result.rewards
        self.lengths += 1
        self.lives = result.lives
        infos: list[dict[str, Any]] = [{} for _ in was_reset]
        for i in np.flatnonzero(was_reset):
            truncated = not result.terminated[i]
            infos[i] = {
                "terminal_observation": self.extractor.compute_inputs(features[i].copy()),
                "TimeLimit.truncated": truncated,
            }
            self.log.add_episode(
                self.steps, EpisodeStatistics(i, self.scores[i], self.lengths[i], truncated)
            )
        if was_reset.any():
            features[was_reset], self.extractor_state[was_reset] = self.extractor.extract_initial(
                result.reset_observations
            )
            self.scores[was_reset] = self.lengths[was_reset] = 0
            self.log.write_files(self.run_directory)
        return (
            self.compute_inputs(features),
            rewards.astype(np.float32),
            terminated | was_reset,
            infos,
        )

    def get_attr(self, *_: Any) -> list[None]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def create_model(library: str, config: Any, envs: VecEnvAdapter) -> Any:
    peer = import_module(library)
    relu = import_module("flax.linen").relu if library == "sbx" else torch.nn.ReLU

    def schedule_lr(progress_remaining: float) -> float:
        return config.lr * max(0, progress_remaining)

    common_kwargs = {
        "policy_kwargs": {"net_arch": [config.width] * config.depth, "activation_fn": relu},
        # SBX's DQN takes no schedule.
        "learning_rate": config.lr if library == "sbx" else schedule_lr,
        "gamma": config.gamma,
        "seed": config.seed,
    }
    if config.trainer == "pg":
        return peer.PPO(
            "MlpPolicy", envs, n_steps=config.batch // config.envs, batch_size=config.minibatch,
            n_epochs=config.epochs, gae_lambda=config.gae_lambda, clip_range=config.clip,
            ent_coef=config.entropy_bonus, max_grad_norm=config.max_grad_norm, **common_kwargs,
        )  # fmt: skip
    # Stable-Baselines3 has no parameter for the Huber δ, which strongly affects Breakout's score.
    torch.nn.functional.smooth_l1_loss = partial(torch.nn.functional.huber_loss, delta=config.huber)
    return peer.DQN(
        "MlpPolicy", envs, buffer_size=config.replay, learning_starts=config.warmup,
        batch_size=config.batch, train_freq=TRAIN_PERIOD // config.envs,
        gradient_steps=TRAIN_PERIOD // config.update_every, n_steps=config.n_step,
        target_update_interval=config.sync_every * config.update_every,
        exploration_final_eps=config.epsilon,
        exploration_fraction=config.explore_steps / config.steps, **common_kwargs,
    )  # fmt: skip


def convert_to_agent(policy: Any, config: Config, envs: VecEnvAdapter) -> Agent:
    """Stable-Baselines3's weights as an nprl agent, so that the same code evaluates both."""
    is_pg, networks = config.trainer == "pg", {}
    modules = {
        "policy": [policy.mlp_extractor.policy_net, policy.action_net],
        "critic": [policy.mlp_extractor.value_net, policy.value_net],
    } if is_pg else {"q": [policy.q_net]}  # fmt: skip
    for name, output_size in config.get_output_sizes(len(envs.env_actions)).items():
        tensors = torch.nn.ModuleList(modules[name]).parameters()
        params = np.concatenate([tensor.detach().numpy().T.ravel() for tensor in tensors])
        networks[name] = MLP(config.get_layer_sizes(envs.extractor.size, output_size), params)
    return Agent(config, envs.extractor, networks, envs.steps, envs.log.episode_count)


def main(library: str, trainer: str, config_json: str, thread_count: str, out: str) -> None:
    torch.set_num_threads(int(thread_count))
    config = CONFIG_CLASSES[trainer](**json.loads(config_json))
    envs = VecEnvAdapter(config, Path(out))
    model = create_model(library, config, envs)
    with suppress(KeyboardInterrupt):
        model.learn(config.steps)
    if library == "stable_baselines3":
        write_archive(
            Path(out) / "agent.npz", *convert_to_agent(model.policy, config, envs).serialize()
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
