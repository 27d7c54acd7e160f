"""Games that draw some sprites on even frames and others on odd frames.

An even frame skip shows the agent only one of the two sets, for a whole episode.
"""

from typing import Any

import gymnasium
import numpy as np

from nprl.envs.wrappers import Env
from nprl.features.spaces import convert_to_grayscale

PROBE_FRAME_COUNT = 1200
MIN_FLICKER_AREA = 32  # pixels; a scrolling texture makes a few alternate by coincidence


def detect_flicker(env: Env) -> bool:
    """Whether a sprite-sized area alternates between two values most of the time.

    `env` must skip no frames.
    """
    env.reset(seed=0)
    env.action_space.seed(0)
    ale, frames = env.get_wrapper_attr("ale"), []
    for _ in range(PROBE_FRAME_COUNT):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
        frames.append(ale.getScreenGrayscale())
    a, b, c, d = np.reshape(frames, (-1, 4, frames[0].size)).swapaxes(0, 1)
    return bool(np.median(((a == c) & (b == d) & (a != b)).sum(axis=1)) >= MIN_FLICKER_AREA)


class MaxPoolFrames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Repeats each action, and returns the brighter pixel of the last two frames, like AleBackend.

    Gymnasium's MaxAndSkipObservation takes the maximum per RGB component, which mixes new colors.
    """

    def __init__(self, env: Env, frame_skip: int) -> None:
        super().__init__(env)
        self.frame_skip = frame_skip

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        frames, total_reward = [], 0.0
        for _ in range(self.frame_skip):
            frame, reward, terminated, truncated, info = self.env.step(action)
            frames.append(frame)
            total_reward += float(reward)
            if terminated or truncated:
                break
        previous = frames[-2:][0]
        brighter = convert_to_grayscale(previous) > convert_to_grayscale(frame)
        screen = np.where(brighter[..., None], previous, frame)
        return screen, total_reward, terminated, truncated, info
