"""One few-shot classifier: its prompt, its possible answers, its probes and its calibration method.

A `Cell` holds a `Template`, an `AnswerSpace` and `Demonstrations`, and turns texts into requests. The answer space
splits the replies into the problems that a method solves: one, or a yes or no for each label of a set. A `Predictor`
joins a cell, a model and a method. The workflow gives it a `RecordedModel`, which reads the scores file; `predict` and
the API give it a `LiveModel`, which asks the score store and then the back end. Either reads a generated answer as
probability 1 for the class that it names, so no later step differs. A method that learns is fitted once per fold by
`CrossFit`. `FewShotClassifier` wraps a predictor for scikit-learn.
"""
