"""Labels that are worth a second look: few others chose them, and a model that never saw them would not."""

import numpy as np
import pandas as pd

DOUBTFUL_TYPES = {
    **{"dataset": "str", "rank": "Int64", "example_id": "str", "text": "str", "label": "str", "given_by": "str"},
    **{"votes": "Int64", "annotators": "Int64", "probability": "float64", "support": "float64"},
    **dict.fromkeys(["likeliest", "model", "method"], "str"),
}


def ranked_by_doubt(labels: pd.DataFrame) -> pd.DataFrame:
    """Add `support` and `rank` to one dataset's labels, which have `votes`, `annotators` and `probability`.

    Support is the share of the text's other annotators who agree, with the model's probability as one more of them.
    So votes decide first, and with one annotator the model alone. A label with no votes is one that a set may lack,
    and its support is that for leaving it out. Without a probability, the model's place counts as a half.
    """
    probability, given = labels["probability"].fillna(0.5), labels["votes"] > 0
    agreeing = np.where(given, labels["votes"] - 1 + probability, labels["annotators"] - probability)
    ranked = labels.assign(support=agreeing / labels["annotators"]).sort_values("support", kind="stable")
    return ranked.assign(rank=np.arange(len(ranked)) + 1)
