"""Have the kernels ready before a service takes on work."""

import numpy as np

from ngg_stream.graphs.edges import TEXT_CHANNELS
from ngg_stream.graphs.features import Mixture, Reading, score, views
from ngg_stream.graphs.lanes import LANES
from ngg_stream.model.state import Serving
from ngg_stream.settings.model import Recipe


def compile_kernels() -> None:
    """Those that a classifier calls. Seconds the first time; after that they come from a cache."""
    graphs = Serving.empty(Recipe()).graphs
    graphs.merge([(" a ", "", "a"), (" b ", "", "b")])
    graphs.rows()
    weights = np.zeros((2, 2, TEXT_CHANNELS, views(True), LANES), np.float32)
    mixture = Mixture(weights, np.zeros((2, 2), np.float32))
    score(graphs, [" a "], Reading(np.arange(2), True), mixture)
