"""The counts and percentiles in section 4.4 of Chochlakis et al. (2025), beside the same ones here."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from priorscope.report.crosstabs import MISSING, number
from priorscope.report.outputs import output
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.annotators.claims import CLAIMS
from priorscope.studies.annotators.report.runs import aggregate_ranks, with_modes

RECORD = Path(__file__).with_suffix(".csv")
COLUMNS = ["claim", "mode", "quantity", "published", "here", "base rates alone", "verdict"]


@output(
    "Do the claims of Chochlakis et al. (2025) hold here? `Published` and `Here` count the trends, one for each model "
    "and dataset, that are as `Quantity` says, by the paper's test. `Base rates alone` counts those with this sign, "
    "significant or not, for a predictor that ignores the text. `Verdict` is that of the table `claims`. A "
    "percentile under 50 means that the aggregate is followed less well than most annotators. Answers that are not "
    "shown to beat chance are left out, and so are undefined trends."
)
def published(results: Results) -> pd.DataFrame:
    fits = with_modes(results["correlations"])
    ranks = [aggregate_ranks(results, by_base_rates).query("informative") for by_base_rates in (False, True)]
    verdicts, rows = results["claims"].set_index(["prompting", "decoding", "x", "y"])["verdict"].sort_index(), []
    for claim in pd.read_csv(RECORD).itertuples():
        for mode, trends in fits[fits["prompting"] == claim.prompting].groupby("mode", sort=False):
            if claim.quantity == "percentile":
                percentiles = [_percentile(found[found["mode"] == mode], claim.y) for found in ranks]
                cells = [f"percentile of the {claim.y}", f"{claim.published:g}", *percentiles, MISSING]
            else:
                against = ", against the claim" if _sign(claim) != CLAIMS[claim.x, claim.y.split()[0]] else ""
                count = MISSING if np.isnan(claim.published) else f"{claim.published:g} of {claim.of:g}"
                cells = [f"{claim.quantity} trends{against}", count, *_counts(trends, claim)]
                own = verdicts[claim.prompting, trends["decoding"].iloc[0], claim.x]
                cells.append("; ".join(own[claim.y.split()].unique()))
            rows.append([claim.claim, mode, *cells])
    results.note("The paper has six large models on GoEmotions and MFRC, with generated answers.")
    return pd.DataFrame(rows, columns=COLUMNS)


def _percentile(ranks: pd.DataFrame, quantity: str) -> str:
    return number(100 * ranks.loc[(ranks["quantity"] == quantity) & ~ranks["all_tied"], "percentile"].mean(), ".0f")


def _sign(claim: Any) -> int:
    return -1 if claim.quantity.startswith("negative") else 1


def _counts(trends: pd.DataFrame, claim: Any) -> list[str]:
    """Count the trends that are as a row of the record says: by the paper's test, and for base rates alone."""
    trends = trends[trends["informative"] & trends["r"].notna()]  # an undefined trend is not one against the claim
    trends = trends[(trends["x"] == claim.x) & trends["y"].isin(claim.y.split())]
    sign = _sign(claim)
    here = np.sign(trends["r"]) == sign
    if claim.quantity.endswith("significant"):
        here &= trends["p_runs"] < ALPHA
    return [f"{counted.sum()} of {len(trends)}" for counted in (here, np.sign(trends["r_base_rate"]) == sign)]
