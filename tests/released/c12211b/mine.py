def softened(evidence):
    """Uses every documented part of the evidence."""
    first_class = evidence.probes["held_out"][evidence.probe_classes["held_out"].argmin()]
    return evidence.test - evidence.lambda_ * evidence.prior("shuffled") - 0.1 * first_class
