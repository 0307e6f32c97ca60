import copy

import pytest

from conformance.model.comparing.comparison import Original, compared
from conformance.model.comparing.interfaces import cast_for
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.running import Runner
from conformance.planning.options import Options
from conformance.planning.settings import settings_from


@pytest.fixture(scope="package")
def compare():
    """Only the comparison, and not the check of the runtime. One process serves all."""
    settings = settings_from(Options(backend=["ort-graph"]))

    def comparison(converted, original, *inputs, budget=0.1, trusted=()):
        graph, theirs = (graph_of(copy.copy(m).SerializeToString()) for m in (converted, original))
        runners = [
            Runner(
                pool,
                settings.backends[0],
                ModelWithInputs(graph, cast_for(graph, each), label=str(at)),
            )
            for at, each in enumerate(inputs)
        ]
        return compared(Original("original", theirs, budget), runners, trusted, lambda step: None)

    with settings.pool(settings.ledger(), as_users_do=True) as pool:
        yield comparison
