"""A trained agent, and its serialization."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from nprl.algorithms import CONFIG_CLASSES
from nprl.algorithms.base import Algorithm
from nprl.algorithms.config import Config
from nprl.algorithms.dqn import DQNConfig
from nprl.core import Array
from nprl.core.mlp import MLP, count_params
from nprl.core.policy import dueling_forward, log_softmax, sample_actions, select_epsilon_greedy
from nprl.envs.backends import check_finite
from nprl.envs.env_kwargs import EnvKwargs, check_stored_env_kwargs, normalize_env_kwargs
from nprl.envs.factory import EnvFactory, EnvSource
from nprl.envs.naming import is_same_env
from nprl.envs.wrappers import Env
from nprl.errors import UserError
from nprl.features.extractor import FeatureExtractor, create_extractor
from nprl.features.spaces import EnvSpaces
from nprl.storage.archive import Archive

EVALUATION_EPSILON = 0.001


class Thought(NamedTuple):
    """The inputs and outputs behind an action. Outputs that the method lacks are None."""

    sees: dict[str, Array]  # the main features, by name
    probabilities: Array | None  # one for each of Agent.actions
    q_values: Array | None
    value: float | None  # the critic's estimate, or the highest Q-value


class Agent:
    """Acts in the environment that `gymnasium.make` returns: `reset`, then `act` at each step."""

    def __init__(
        self,
        config: Config,
        extractor: FeatureExtractor,
        networks: dict[str, MLP],
        steps: int,
        episodes: int,
        seed: int = 0,
        reward_scale: float = 1.0,
    ) -> None:
        self.reward_scale = reward_scale  # converts the networks' values to the environment's units
        self.config, self.extractor = config, extractor
        self.networks = {n: networks[n] for n in config.get_output_sizes(len(self.actions))}
        self.steps, self.episodes = steps, episodes  # of training
        self.rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Clears the previous observation and action. Call it at the start of each episode."""
        self.extractor_state: Array | None = None
        self.features: Array | None = None
        self.previous_action = np.zeros(1, int)

    @property
    def actions(self) -> list[int]:
        """The environment's actions that this agent selects from."""
        return self.extractor.spaces.actions

    def act(self, observation: Any) -> int:
        """Maps the environment's observation to the environment's action."""
        observations = check_finite(self.extractor.spaces.preprocess(observation)[None])
        self.features, self.extractor_state = self.extractor(
            observations, self.extractor_state, self.previous_action
        )
        self.previous_action = self.select_actions(self.features, self.rng)
        return self.actions[int(self.previous_action[0])]

    def compute_logits_or_q(self, features: Array) -> Array:
        """A Q-value, in the environment's units, or a logit for each action."""
        inputs = self.extractor.compute_inputs(features)
        if not isinstance(self.config, DQNConfig):
            return self.networks["policy"](inputs)
        outputs = self.networks["q"](inputs)
        return (dueling_forward(outputs) if self.config.dueling else outputs) * self.reward_scale

    def select_actions(self, features: Array, rng: np.random.Generator | None) -> Array:
        """The evaluation policy: a sample from π, or ε-greedy in Q. Without `rng`, the argmax."""
        logits_or_q = self.compute_logits_or_q(features)
        if rng is None:
            return logits_or_q.argmax(axis=1)
        if "q" in self.networks:
            return select_epsilon_greedy(logits_or_q, EVALUATION_EPSILON, rng)
        return sample_actions(logits_or_q, rng)

    def thought(self) -> Thought:
        """The features and network outputs of the last call of `act`."""
        if self.features is None:
            raise UserError("the agent has no observation since its reset; call act first")
        inputs = self.extractor.compute_inputs(self.features)
        named_features = self.extractor.encoder.get_named_features(inputs[0])
        logits_or_q = self.compute_logits_or_q(self.features)
        if "q" in self.networks:
            return Thought(named_features, None, logits_or_q[0], float(logits_or_q.max()))
        critic = self.networks.get("critic")
        value = critic(inputs).item() * self.reward_scale if critic else None
        return Thought(named_features, np.exp(log_softmax(logits_or_q))[0], None, value)

    def make_env(self) -> Env:
        """The training environment as `evaluate` runs it, with its no-op starts and max-pooling."""
        return self.make_env_factory().make_env()

    def make_env_factory(
        self,
        env: EnvSource | None = None,
        time_limit: int | None = None,
        env_kwargs: EnvKwargs | None = None,
    ) -> EnvFactory:
        """For `env`, by default the training environment, which gets its stored keywords too."""
        config, env_kwargs = self.config, normalize_env_kwargs(env_kwargs)
        if time_limit is None:  # outside training, Atari episodes get their full 108,000 frames
            time_limit = 0 if self.extractor.spaces.game else config.time_limit
        # "module:Id" would import a module, so only the user may request it.
        if env is None and ":" in config.env:
            raise UserError(
                f"this agent was trained on {config.env!r}, which nprl does not import "
                "automatically; if you trust it, pass it with --env module:Id (env= in Python)"
            )
        if env is None or is_same_env(env, config.env):
            check_stored_env_kwargs(config.env_kwargs, env_kwargs)
            env_kwargs = config.env_kwargs | env_kwargs
        factory = EnvFactory(env or config.env, time_limit, config.ball, env_kwargs)
        factory.max_pool = self.extractor.max_pool
        if factory.spaces != self.extractor.spaces:
            raise UserError(
                f"{factory.name} has a different observation or action space than the training "
                f"environment {config.env_label!r}; set --env to one with the same spaces"
            )
        return factory

    def serialize(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The header and arrays of agent.npz."""
        header = {
            "trainer": self.config.trainer,
            "config": asdict(self.config),
            "spaces": asdict(self.extractor.spaces),
            "encoder": self.extractor.name,
            "max_pool": self.extractor.max_pool,
            "steps": self.steps,
            "episodes": self.episodes,
            "reward_scale": self.reward_scale,
        }
        arrays = {f"view.{name}": array for name, array in self.extractor.statistics.items()}
        arrays |= {f"{name}.params": network.params for name, network in self.networks.items()}
        return header, arrays


def create_agent(algorithm: Algorithm, episodes: int = 0) -> Agent:
    """The agent shares the algorithm's weights and observation statistics."""
    return Agent(
        algorithm.config,
        algorithm.extractor,
        algorithm.networks,
        algorithm.steps,
        episodes,
        reward_scale=algorithm.reward_normalizer.scale,
    )


def read_agent(archive: Archive, seed: int = 0) -> Agent:
    header = archive.header
    for name in header["config"].keys() - CONFIG_CLASSES[header["trainer"]].get_options():
        raise UserError(
            f"{archive.path} has the setting {name!r:.60}, which this nprl does not have; "
            "open it with the version or fork that trained it"
        )
    try:
        config = CONFIG_CLASSES[header["trainer"]](**header["config"])
        spaces = EnvSpaces(**header["spaces"])
        expected = create_extractor(header["encoder"], spaces).statistics
    except UserError as error:  # the file is invalid, not a flag
        raise ValueError(str(error).partition(";")[0]) from error
    statistics = {n: archive.read_array(f"view.{n}", x.shape, x.dtype) for n, x in expected.items()}
    extractor = FeatureExtractor(header["encoder"], spaces, statistics, bool(header["max_pool"]))
    networks = {}
    for name, output_size in config.get_output_sizes(len(spaces.actions)).items():
        sizes = config.get_layer_sizes(extractor.size, output_size)
        params = archive.read_array(f"{name}.params", (count_params(sizes),), np.float32)
        networks[name] = MLP(sizes, params)
    return Agent(
        config,
        extractor,
        networks,
        int(header["steps"]),
        int(header["episodes"]),
        seed,
        float(header["reward_scale"]),
    )
