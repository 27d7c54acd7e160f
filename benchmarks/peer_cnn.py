"""Stable-Baselines3's CNN PPO, with RL Zoo's Atari settings. It runs in the peers' venv.

Trains for `minutes`, then prints the steps and the scores of 30 evaluation episodes as JSON.
"""

import json
import sys
import time

import ale_py  # noqa: F401  (it registers the games)
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack


def make_envs(env_id: str, env_count: int, seed: int) -> VecFrameStack:
    # AtariWrapper does the frame skip. Sticky actions remain, and Monitor records all lives.
    return VecFrameStack(make_atari_env(env_id, env_count, seed, env_kwargs={"frameskip": 1}), 4)


def main(env_id: str, minutes: str) -> None:
    model = PPO(
        "CnnPolicy", make_envs(env_id, 8, seed=0), n_steps=128, n_epochs=4, batch_size=256,
        learning_rate=2.5e-4, clip_range=0.1, ent_coef=0.01, seed=0,
    )  # fmt: skip
    deadline = time.monotonic() + 60 * float(minutes)
    model.learn(10**9, callback=lambda *_: time.monotonic() < deadline)
    torch.set_num_threads(1)  # the evaluation is not timed, and its batches are small
    eval_envs = make_envs(env_id, 6, seed=1000)
    scores, _ = evaluate_policy(
        model, eval_envs, 30, deterministic=False, return_episode_rewards=True
    )
    print(json.dumps({"steps": model.num_timesteps, "scores": [float(x) for x in scores]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
