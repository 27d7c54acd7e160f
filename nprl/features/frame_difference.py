"""The `diff` features: the classic input for policy gradients from pixels."""

import numpy as np

from nprl.core import Array
from nprl.features.calibration import fit_background


class FrameDifferenceEncoder:
    """An 80×80 foreground mask minus the previous one."""

    size = 80 * 80
    fit = staticmethod(fit_background)

    def __init__(self, background: Array) -> None:
        self.background = background

    def __call__(self, screens: Array, state: Array | None, action: Array) -> tuple[Array, Array]:
        crop = np.s_[..., 35:195:2, ::2]
        mask = (screens[crop] != self.background[crop]).reshape(len(screens), -1)
        return np.subtract(mask, mask if state is None else state, dtype=np.float32), mask

    def get_named_features(self, features: Array) -> dict[str, Array]:
        return {"change": features.reshape(80, 80)}
