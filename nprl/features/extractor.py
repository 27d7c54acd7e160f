"""FeatureExtractor, and the encoder that each --obs name selects."""

from typing import Any

import numpy as np

from nprl.core import Array
from nprl.errors import UserError
from nprl.features.flat import FlatEncoder
from nprl.features.frame_difference import FrameDifferenceEncoder
from nprl.features.pixels import PixelEncoder
from nprl.features.pixels_v1 import PixelEncoderV1
from nprl.features.spaces import EnvSpaces
from nprl.games import GAMES

# Screen features are integer multiples of this, so the replay buffer can store them as int8.
QUANTIZATION_STEP = 1 / 64
# For stored agents only: --obs does not accept these names.
RETIRED_ENCODERS = {"pixels-v1": PixelEncoderV1}


def resolve_encoder(name: str, spaces: EnvSpaces) -> tuple[str, Any]:
    """The encoder's name and class. An empty `name` selects the environment's default."""
    encoders: dict[str, Any] = {"flat": FlatEncoder}
    if spaces.game:
        encoders = {"pixels": PixelEncoder, "diff": FrameDifferenceEncoder}
    if spaces.game in GAMES:
        encoders = {"objects": GAMES[spaces.game].object_encoder, **encoders}
    name = name or next(iter(encoders))
    if name not in encoders:
        raise UserError(
            f"{spaces.game or 'this environment'} has no '{name}' features; "
            f"use --obs {' or --obs '.join(encoders)}"
        )
    return name, encoders[name]


def get_encoder_class(name: str, spaces: EnvSpaces) -> Any:
    return RETIRED_ENCODERS.get(name) or resolve_encoder(name, spaces)[1]


class FeatureExtractor:
    """A pure function (observations, state, previous actions) → (features, next state).

    The state has one row for each environment, and is None at the start of an episode.
    `statistics` holds what the encoder has estimated from observations; it is saved with the agent.
    Buffers store the features, and `compute_inputs` converts them to the network's input.
    """

    def __init__(
        self, name: str, spaces: EnvSpaces, statistics: dict[str, Array], max_pool: bool = False
    ) -> None:
        self.name, encoder_class = name, get_encoder_class(name, spaces)
        self.spaces, self.statistics = spaces, statistics
        self.max_pool = max_pool  # whether each screen must combine the last two frames of a step
        if spaces.game:
            self.encoder = encoder_class(**statistics)
            self.feature_count: int = self.encoder.size
            self.quantization_step: float | None = QUANTIZATION_STEP
        else:
            self.encoder = FlatEncoder(spaces.layout, **statistics)
            self.feature_count, self.quantization_step = spaces.make_zero_batch().size, None
        self.size: int = self.encoder.size  # of the network's input

    def __call__(
        self, observations: Array, state: Array | None, actions: Array
    ) -> tuple[Array, Array]:
        features, state = self.encoder(observations, state, actions)
        if self.quantization_step:
            features = np.rint(features / self.quantization_step) * self.quantization_step
        return features, state

    def compute_inputs(self, features: Array) -> Array:
        """Screen features are the inputs already.   (..., feature_count) → (..., size)"""
        if self.spaces.game:
            return features
        inputs = self.encoder.compute_inputs(features.reshape(-1, self.feature_count))
        return inputs.reshape(*features.shape[:-1], self.size)

    def update_statistics(self, features: Array) -> None:
        if not self.spaces.game:
            self.encoder.update_statistics(features)

    def extract_initial(self, observations: Array) -> tuple[Array, Array]:
        """Features and state for the first observations of episodes."""
        return self(observations, None, np.zeros(len(observations), int))


def create_extractor(name: str, spaces: EnvSpaces) -> FeatureExtractor:
    """An extractor that has no data yet, with its final size and shapes of statistics."""
    if not spaces.game:
        return FeatureExtractor(name, spaces, FlatEncoder.initialize_statistics(spaces.layout))
    fit = getattr(get_encoder_class(name, spaces), "fit", None)
    statistics = fit(spaces.make_zero_batch(), np.zeros(1, int)) if fit else {}
    return FeatureExtractor(name, spaces, statistics)
