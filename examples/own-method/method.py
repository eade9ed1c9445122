"""In-Context Contrastive Decoding (Peng et al., 2025, arXiv:2502.13738): a probe and a method with a parameter.

The model is asked about each test text again, after demonstrations whose texts do not fit their labels. The difference
between its two answers is what it took from the right pairs, and the method adds `alpha` times that.
"""

from priorscope import Probe


def mismatched(context):
    """Ask about each test text after the same labels, each shown with a text of another class.

    The paper takes those texts from all training rows. Here they are the other demonstrations'.
    """
    negative = []
    for shown in context.demonstrations:
        other_labels = sorted({other.label for other in context.demonstrations} - {shown.label})
        label = context.random.choice(other_labels)
        texts = [other.text for other in context.demonstrations if other.label == label]
        negative.append(shown.replace(text=texts[context.random.integers(len(texts))]))
    return [Probe(text, negative) for text in context.test_texts]


def contrastive(evidence, alpha):
    """Return z + alpha (z - z⁻), where both are (test rows, classes) log-probabilities."""
    return evidence.test + alpha * (evidence.test - evidence.probes["mismatched"])
