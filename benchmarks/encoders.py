"""Would `embedding` gain from an encoder's own length limit or prompt? Macro-F1 of a regression, in 5 folds, 5 times.

    python benchmarks/encoders.py FILE.csv ENCODER [--prompt "query: "]

The file has the columns `text` and `label`.
"""

import argparse

import pandas as pd
from priorscope.backends.local.embedding import Reading, SentenceEncoder
from priorscope.backends.local.pinning import pin_source
from priorscope.config.models import ModelSetup
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("file")
parser.add_argument("encoder")
parser.add_argument("--prompt", default="")
given = parser.parse_args()
rows, pinned = pd.read_csv(given.file), pin_source(given.encoder, None, "config.json")
own = Reading.configured(pinned, Reading().window)
for reading in (Reading(), own._replace(prompt=given.prompt or own.prompt)):
    encoder = SentenceEncoder(ModelSetup(source=given.encoder, is_encoder=True), pinned, pinned, "float32", reading)
    states = encoder.means(rows["text"].tolist()).reshape(len(rows), -1)
    regression = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced"))
    folds = RepeatedStratifiedKFold(n_repeats=5, random_state=0)
    scores = cross_val_score(regression, states, rows["label"], scoring="f1_macro", cv=folds)
    print(f"{reading}: {scores.mean():.3f}", flush=True)
