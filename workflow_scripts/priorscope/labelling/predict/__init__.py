"""`priorscope predict` and `label()`: labels for a file, with class shares. Both call `pipeline.labelled_file`.

read    `NewTexts` reads the file once, and `find_labelled` marks its rows that have a label already
choose  a `Chooser` compares a finished run's settings, or else the learners. The best gives a `Labeller`
score   `label_file` takes the texts through the labeller, a chunk at a time
decide  `Decisions` turns each chunk into labels and columns. A labelled row keeps its label
assess  `assess` hands the held-out probabilities and the file's sums to `stats`
write   `Labelled.save` writes through a `Destination`, which keeps whatever is not ours
"""
