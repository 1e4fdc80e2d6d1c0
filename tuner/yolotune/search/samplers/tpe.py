"""The tree-structured Parzen estimator (Bergstra et al. 2011), on hyperopt."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from hyperopt import JOB_STATE_DONE, STATUS_OK, Domain, Trials, hp, tpe

from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Space
from yolotune.search.samplers.protocol import Evidence

_DRAWS = 5


class Tpe:
    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        sizes = {name: len(d.choices) for name, d in space.dimensions.items() if isinstance(d, Choice)}
        axes = {n: hp.randint(n, sizes[n]) if n in sizes else hp.uniform(n, 0, 1) for n in space.dimensions}
        domain = Domain(None, axes)
        # A pending trial counts as a bad one, which steers the next proposal away from it.
        trials = _trials(space, sizes, evidence.scored + [(config, -math.inf) for config in evidence.pending])
        for _ in range(_DRAWS):
            seed = int(rng.integers(2**31))
            (proposal,) = tpe.suggest([len(trials)], domain, trials, seed, n_startup_jobs=0, verbose=False)
            drawn = {name: values[0] for name, values in proposal["misc"]["vals"].items()}
            yield space.decode([(drawn[n] + 0.5) / sizes[n] if n in sizes else drawn[n] for n in space.dimensions])


def _trials(space: Space, sizes: dict[str, int], scored: list[tuple[Config, float]]) -> Any:
    trials = Trials()
    documents = []
    for number, (config, score) in enumerate(scored):
        values = {
            name: [] if math.isnan(unit) else [int(unit * sizes[name]) if name in sizes else unit]
            for name, unit in zip(space.dimensions, space.encode(config), strict=True)
        }
        misc = {"tid": number, "cmd": None, "vals": values, "idxs": {n: [number] * len(v) for n, v in values.items()}}
        (document,) = trials.new_trial_docs([number], [None], [{"status": STATUS_OK, "loss": -score}], [misc])
        documents.append(document | {"state": JOB_STATE_DONE})
    trials.insert_trial_docs(documents)
    trials.refresh()
    return trials
