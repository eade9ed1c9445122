"""The calibration methods. Each maps evidence to (test rows, classes) log scores, normalised afterwards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from priorscope.common.errors import PriorscopeError
from priorscope.config.own_code import OwnProbe
from priorscope.fewshot.evidence import Evidence, Scores, log_mean, log_odds, normalised
from priorscope.fewshot.learners import Learner

Rule = Callable[[Evidence], Scores]
Parameter = Literal["lambda", "shuffles", "ablation"]
Sees = Literal["nothing", "demonstrations", "test inputs"]

MIXTURE_STARTS = 10
SUPERVISED_PENALTY = 0.02


@dataclass(frozen=True)
class Method:
    rule: Rule
    title: str
    sees: Sees
    probes: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()  # an experiment runs it once for each value that it lists of these
    evens_classes: bool = True  # it makes the classes about equally likely, whatever their true rates
    rows_per_class: int = 0  # it needs at least so many test rows for each class
    label_first: bool = False  # its evidence is the text's probability given the label, not the reverse
    # Only a user's method has these: its rule for each combination of `parameters`, and the user's own probes.
    variants: Mapping[str, Rule] = field(default_factory=dict)
    own_probes: Mapping[str, OwnProbe] = field(default_factory=dict)

    reads: ClassVar[None] = None  # it learns from no training rows

    def probabilities(self, evidence: Evidence) -> Scores:
        """(test rows, classes), each row summing to 1."""
        self.require_rows(*evidence.test.shape)
        scores = np.asarray(self.rule(evidence), dtype=float)
        if scores.shape != evidence.test.shape or not np.isfinite(scores).all():
            found = "NaN or infinity" if scores.shape == evidence.test.shape else f"the shape {scores.shape}"
            raise PriorscopeError(
                f"The method {self.title!r} must return finite scores of shape {evidence.test.shape}, not {found}."
            )
        if self.variants and np.all((scores > 0) & (scores < 1)) and np.allclose(scores.sum(axis=1), 1):
            raise PriorscopeError(f"The method {self.title!r} returns probabilities. Return their logarithms.")
        return np.exp(normalised(scores))

    def require_rows(self, rows: int, classes: int, dataset: str = "the data") -> None:
        if rows < (fewest := self.rows_per_class * classes):
            raise PriorscopeError(
                f"The method {self.title!r} needs at least {fewest} test rows, and {dataset} has {rows} for {classes} "
                "classes. Give it more, as with `eval_size`, or leave it out."
            )


AnyMethod = Method | Learner

METHODS: dict[str, Method] = {}
NEEDS_PROBABILITIES = "needs probabilities, which `decoding: generate` does not give. Use `original` or `affine`."


def takes_answers(method: AnyMethod) -> bool:
    """Whether it can do with a generated answer in place of the labels' probabilities."""
    return method.reads != "states" if isinstance(method, Learner) else method is METHODS["original"]


def method(
    title: str,
    sees: Sees,
    *probes: str,
    parameters: tuple[Parameter, ...] = (),
    evens_classes: bool = True,
    rows_per_class: int = 0,
) -> Callable[[Rule], Rule]:
    """Register a function as the method of its name, with the kinds of probe that it reads.

    The first paragraph of its docstring is shown to users: see `registry.summary_of`.
    """

    def register(rule: Rule) -> Rule:
        METHODS[rule.__name__] = Method(rule, title, sees, probes, parameters, evens_classes, rows_per_class)
        return rule

    return register


@method("Original", "nothing", evens_classes=False)
def original(evidence: Evidence) -> Scores:
    """The label words' probabilities, without calibration."""
    return evidence.test


def channel(evidence: Evidence) -> Scores:
    """The probability of the text given each label (Min et al., 2022).

    It corrects nothing, and differs only in its prompts, which channel.py makes.
    """
    return evidence.test


LABEL_FIRST_METHODS = {"channel": Method(channel, "Channel", "nothing", label_first=True)}


@method("Contextual", "nothing", "content_free")
def contextual(evidence: Evidence) -> Scores:
    """The label words' probabilities, divided by those for a content-free input (Zhao et al., 2021)."""
    return evidence.test - evidence.prior("content_free")


@method("Domain (demo)", "demonstrations", "domain_demo")
def domain_demo(evidence: Evidence) -> Scores:
    """The label words' probabilities, divided by those for random words of the demonstrations (Fei et al., 2023)."""
    return evidence.test - evidence.prior("domain_demo")


@method("Domain (test)", "test inputs", "domain_test")
def domain_test(evidence: Evidence) -> Scores:
    """The label words' probabilities, divided by those for random words of the test inputs (Fei et al., 2023)."""
    return evidence.test - evidence.prior("domain_test")


@method("In-context", "demonstrations", "held_out", "shuffled", parameters=("lambda", "shuffles", "ablation"))
def in_context(evidence: Evidence) -> Scores:
    """The label words' probabilities, divided by those for held-out and shuffled demonstrations (Jang et al., 2024).

    These are the paper's equations 1 to 4. With K demonstrations, and P₋ᵢ the model after all but the i-th, the prior
    is (1/K) Σᵢ λ P₋ᵢ(y | xᵢ) + (1 - λ) P₋ᵢ(y | xᵢ with its words shuffled).
    """
    weights = {"held_out": evidence.lambda_, "shuffled": 1 - evidence.lambda_}
    terms = [np.log(weight) + evidence.prior(kind) for kind, weight in weights.items() if weight]
    prior: Scores = np.logaddexp.reduce(terms)
    return evidence.test - prior


@method("Batch", "test inputs")
def batch(evidence: Evidence) -> Scores:
    """The label words' log-probabilities, less their mean over the test inputs (Zhou et al., 2023)."""
    mean: Scores = evidence.test.mean(axis=0)
    return evidence.test - mean


@method("Leave-one-out", "demonstrations", "held_out")
def leave_one_out(evidence: Evidence) -> Scores:
    """The label words' probabilities, with leave-one-out calibration (Reif and Schwartz, 2024).

    The prior is the mean over classes of their demonstrations' mean held-out prediction.
    """
    scores, classes = normalised(evidence.probes["held_out"]), evidence.probe_classes["held_out"]
    return evidence.test - log_mean(np.array([log_mean(scores[classes == label]) for label in np.unique(classes)]))


@method("Domain PMI", "nothing", "bare_cue")
def domain_pmi(evidence: Evidence) -> Scores:
    """The label words' probabilities, divided by those after the answer cue alone (Holtzman et al., 2021)."""
    return evidence.test - evidence.prior("bare_cue")


@method("Prototypical", "test inputs", rows_per_class=1)
def prototypical(evidence: Evidence) -> Scores:
    """A mixture with one Gaussian per class, fitted to the label words' log-probabilities (Han et al., 2023).

    The likeliest of ten starts is kept. The Gaussians are matched to the labels by the best assignment of their means,
    and a row gets the label of the densest.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.stats import multivariate_normal
    from sklearn.mixture import GaussianMixture

    scores = normalised(evidence.test)
    mixture = GaussianMixture(scores.shape[1], n_init=MIXTURE_STARTS, reg_covar=1e-4, random_state=0).fit(scores)
    _, components = linear_sum_assignment(mixture.means_.T, maximize=True)
    densities = [multivariate_normal.logpdf(scores, mixture.means_[c], mixture.covariances_[c]) for c in components]
    return np.column_stack(densities)


@method("Supervised", "demonstrations", "subcontext")
def supervised(evidence: Evidence) -> Scores:
    """The label words' log-odds, with a slope and an offset per class fitted to held-out demonstrations.

    After Gundem et al. (2025, arXiv:2505.23783, withdrawn in January 2026). Six random halves of the demonstrations
    each predict the other half. On those centred log-odds m it fits softmax(w ⊙ m + b), with classes weighted equally
    and a penalty of 0.01 (‖w - 1‖² + ‖b‖²), and applies that to the full prompt's scores. A slope may turn negative.
    """
    from scipy.optimize import minimize

    probes, classes = log_odds(evidence.probes["subcontext"]), evidence.probe_classes["subcontext"]
    weights = 1 / np.bincount(classes)[classes] / len(np.unique(classes))
    centre = weights @ probes
    features, truth = probes - centre, np.eye(probes.shape[1])[classes]

    def loss(flat: Scores) -> tuple[float, Scores]:
        extra_slope, offset = flat.reshape(2, -1)
        scores = normalised((1 + extra_slope) * features + offset)
        errors = weights[:, None] * (np.exp(scores) - truth)
        gradient = np.concatenate([(errors * features).sum(axis=0), errors.sum(axis=0)])
        value = -weights @ (scores * truth).sum(axis=1) + SUPERVISED_PENALTY / 2 * flat @ flat
        return float(value), gradient + SUPERVISED_PENALTY * flat

    extra_slope, offset = minimize(loss, np.zeros(2 * probes.shape[1]), jac=True, tol=1e-9).x.reshape(2, -1)
    calibrated: Scores = (1 + extra_slope) * (log_odds(evidence.test) - centre) + offset
    return calibrated
