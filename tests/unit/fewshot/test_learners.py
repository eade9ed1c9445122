"""Each learner against scikit-learn, and cross-fitting against its promises."""

import numpy as np
import pytest
from priorscope.fewshot.crossfit import CalibratedFit
from priorscope.fewshot.folds import assign_folds
from priorscope.fewshot.learners import HASHED_NGRAMS, LEARNERS, Observations
from priorscope.fewshot.regression import INVERSE_PENALTY
from scipy.special import softmax
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler


def observed(classes, seed, signal=0.5):
    random = np.random.default_rng(seed)
    words = [f"{'abc'[label]}word{random.integers(6)} and noise{random.integers(30)}" for label in classes]
    states = random.normal(3, 1, (len(classes), 2, 5, 12)).astype(np.float32)
    states[np.arange(len(classes)), :, :, classes] += signal
    scores = random.normal(size=(len(classes), 3)) + np.eye(3)[classes]
    return Observations(words, scores, states, encoded=states[:, 1])


def fitted_scores(name, training, classes, new):
    learner = LEARNERS[name]
    return learner.fit(learner.features(training), classes)(learner.features(new))


def logistic():
    return LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", tol=1e-8, max_iter=5000)


@pytest.mark.parametrize("class_count", [2, 3])
def test_the_learners_equal_scikit_learn_pipelines(class_count):
    classes = np.minimum(np.arange(50) % 5, class_count - 1)
    training, new = observed(classes, 0), observed(classes[:20], 1)
    ngrams = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    pipelines = {
        "tfidf": (make_pipeline(ngrams, logistic()), lambda rows: rows.texts),
        "readout": (
            make_pipeline(
                StandardScaler(),
                FunctionTransformer(lambda x: x * np.repeat([1 / 60, 0.25 / 3], [120, 3]) ** 0.5),
                logistic(),
            ),
            lambda rows: np.hstack(
                [rows.states.reshape(-1, 120), rows.scores - rows.scores.mean(axis=1, keepdims=True)]
            ),
        ),
        "affine": (
            make_pipeline(StandardScaler(), FunctionTransformer(lambda x: x / 3**0.5), logistic()),
            lambda rows: rows.scores - rows.scores.mean(axis=1, keepdims=True),
        ),
    }
    for name, (pipeline, inputs) in pipelines.items():
        expected = pipeline.fit(inputs(training), classes).predict_proba(inputs(new))
        np.testing.assert_allclose(softmax(fitted_scores(name, training, classes, new), axis=1), expected, atol=5e-3)
    centroids = NearestCentroid().fit(training.states[:, 0, -1], classes).predict(new.states[:, 0, -1])
    assert fitted_scores("hidden", training, classes, new).argmax(axis=1).tolist() == centroids.tolist()
    assert set(fitted_scores("majority", training, classes, new).argmax(axis=1)) == {class_count - 1}


def cross_fit(name, classes, observations, class_count=3):
    learner, rows = LEARNERS[name], len(classes)
    folds = assign_folds(np.arange(rows, dtype=np.uint64), classes, 5)
    return CalibratedFit(learner.fit, learner.features(observations), classes, class_count, folds, np.ones(rows, bool))


@pytest.mark.parametrize("name", LEARNERS)
def test_probabilities_keep_the_natural_shares(name):
    classes = np.repeat([0, 1, 2], [160, 30, 10])
    fit = cross_fit(name, classes, observed(classes, 0))
    new = fit.predict(LEARNERS[name].features(observed(np.tile(classes, 3), 1)))
    for prediction in (fit.out_of_fold(), new):
        np.testing.assert_allclose(prediction.probabilities.mean(axis=0), [0.8, 0.15, 0.05], atol=0.03)


@pytest.mark.parametrize("name", ["tfidf", "readout"])
def test_with_shuffled_labels_out_of_fold_predictions_are_at_chance(name):
    classes = np.arange(300) % 3
    shuffled = np.random.default_rng(0).permutation(classes)
    prediction = cross_fit(name, shuffled, observed(classes, 0, signal=3)).out_of_fold()
    assert balanced_accuracy_score(shuffled, prediction.preferences.argmax(axis=1)) == pytest.approx(1 / 3, abs=0.08)
    assert prediction.probabilities.max(axis=1).mean() < 0.42


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("classes", [[0, 0, 0, 2], [2, 2], [0]])
def test_a_class_that_training_lacks_is_never_chosen(name, classes):
    classes = np.array(classes)
    fit = cross_fit(name, classes, observed(classes, 0))
    prediction = fit.predict(LEARNERS[name].features(observed(np.arange(9) % 3, 1)))
    assert set(prediction.preferences.argmax(axis=1)) <= set(classes)
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)


def test_folds_keep_equal_texts_together_and_spread_each_class():
    keys, classes = np.arange(60, dtype=np.uint64) % 50, np.repeat([0, 1, 0], [45, 5, 10])
    folds = assign_folds(keys, classes, 5)
    assert folds[50:].tolist() == folds[:10].tolist()
    assert sorted(folds[45:50]) == list(range(5))


def test_character_ngrams_are_those_of_the_whole_texts():
    texts = ["", "A a\tb\u00a0ΟΔΟΣ  İ\n", " ", "the cat, the hat", "x\0y x\0z", ""]
    counting = HashingVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), n_features=HASHED_NGRAMS, alternate_sign=False, norm=None
    )
    for some in (texts, [""]):
        assert (LEARNERS["tfidf"].features(Observations(some)).blocks[1] != counting.transform(some)).nnz == 0
