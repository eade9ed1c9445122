"""Simulated runs of the annotator study, for its trends."""

from itertools import product

import pandas as pd
from priorscope.studies.annotators import correlations
from priorscope.studies.annotators.headline import PANEL


def simulated_runs(random, annotator_noise=0.0, slope=0.0):
    """Six annotators with equal true gains; the measured prior has noise from runs and from texts."""
    index = pd.DataFrame(product(["g"], range(6), range(3), range(2)), columns=["group", "perspective", "seed", "half"])
    who = index["perspective"]
    true = 0.3 + random.normal(0, 0.02, 6)[who]
    texts = random.normal(0, 0.04, (6, 2))[who, index["half"]]
    prior = true + texts + random.normal(0, 0.04, len(index))
    posterior = (
        true + 0.1 + random.normal(0, annotator_noise, 6)[who] + slope * who + random.normal(0, 0.04, len(index))
    )
    halves = index.assign(prior=prior, posterior=posterior, agreement=0.5 + 0.05 * who)
    whole = halves.groupby(["group", "perspective", "seed"], as_index=False).mean()
    keys = dict.fromkeys(PANEL, "x") | {"metric": "micro_f1"}
    return correlations.with_improvement(whole.assign(**keys)), halves.assign(**keys)
