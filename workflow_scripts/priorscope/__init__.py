"""Measure and correct how much few-shot predictions come from a language model's priors."""
