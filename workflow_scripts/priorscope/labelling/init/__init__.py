"""`init`: from a file to a config.

A role or a meaning is taken only on proof: a flag, a standard name with no rival, the only column that could serve, or
the column names of one tool's export. Any other choice that changes the result raises a `Question`, which `Flags`
answer. What the cells look like decides only what is asked, and which option comes first.

`entry` calls the steps in turn: `table`, `columns`, `labels` and `annotators`. `starter` adds an experiment.
"""
