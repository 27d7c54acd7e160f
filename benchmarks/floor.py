"""The time that no NumPy implementation can avoid: the matrix products, and the emulator."""

import time
import timeit
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import numpy as np
from processes import CPU_COUNT
from threadpoolctl import threadpool_limits

from nprl.algorithms import ALGORITHM_CLASSES
from nprl.algorithms.config import Config
from nprl.core import Array
from nprl.core.mlp import MLP
from nprl.envs.factory import EnvFactory
from nprl.envs.vec_env import VecEnv, fit_extractor, generate_env_seeds

WARMUP_STEPS, COUNTED_STEPS = 4096, 8192  # multiples of every benchmarked rollout size
Shape = tuple[int, int, int]  # (k, m, n) is the product of a (k, m) and an (m, n) matrix


def count_products(config: Config) -> Counter[Shape]:
    """The matrix products of COUNTED_STEPS steps of training."""
    counts: Counter[Shape] = Counter()
    forward, backward = MLP.forward, MLP.backward

    def count_forward(network: MLP, x: Array) -> Any:
        counts.update((len(x), m, n) for m, n in pairwise(network.sizes))
        return forward(network, x)

    def count_backward(network: MLP, layer_inputs: list[Array], d_output: Array) -> Array:
        counts.update((m, len(d_output), n) for m, n in pairwise(network.sizes))
        counts.update((len(d_output), n, m) for m, n in pairwise(network.sizes[1:]))
        return backward(network, layer_inputs, d_output)

    factory = EnvFactory(config.env, ball=config.ball)
    extractor = fit_extractor(config.obs, factory, config.seed)
    algorithm = ALGORITHM_CLASSES[config.trainer](config, extractor)
    seeds = generate_env_seeds(config.envs, config.seed)
    with (
        closing(VecEnv(factory, extractor, seeds, CPU_COUNT)) as envs,
        patch.multiple(MLP, forward=count_forward, backward=count_backward),
    ):
        for _ in algorithm.train(envs):
            if algorithm.steps <= WARMUP_STEPS:
                counts.clear()
            if algorithm.steps >= WARMUP_STEPS + COUNTED_STEPS:
                break
    return counts


@threadpool_limits.wrap(1, "blas")
def measure_product_seconds(config: Config) -> float:
    """Seconds on one core for the float32 matrix products of one training step."""
    seconds = 0.0
    for (k, m, n), count in count_products(config).items():
        multiply = partial(np.dot, np.ones((k, m), np.float32), np.ones((m, n), np.float32))
        seconds += count * min(timeit.repeat(multiply, number=10)) / 10
    return seconds / COUNTED_STEPS


def measure_emulation_seconds(env_id: str, env_count: int, step_count: int) -> float:
    """Seconds to start `env_count` emulators and take `step_count` random steps in total."""
    start_time, factory, rng = time.monotonic(), EnvFactory(env_id), np.random.default_rng(0)
    backends = factory.make_backends(env_count, CPU_COUNT)
    seeds = generate_env_seeds(env_count, seed=0).reshape(len(backends), -1)
    actions = rng.choice(factory.spaces.actions, (step_count // env_count, *seeds.shape))
    for backend, backend_seeds in zip(backends, seeds, strict=True):
        backend.reset(backend_seeds)
    for step, step_actions in enumerate(actions):
        for backend, backend_actions in zip(backends, step_actions, strict=True):
            if step > 0:
                backend.step_wait()
            backend.step_async(backend_actions)
    for backend in backends:
        backend.step_wait()
    return time.monotonic() - start_time
