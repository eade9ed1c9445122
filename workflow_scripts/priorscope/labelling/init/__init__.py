"""`init`: from a file to a config.

A role or a meaning is taken only on proof: a flag, a standard name with no rival, the only column that could serve, or
the column names of one tool's export. Anything else that changes the result raises a `Question`, whose options are
`Flags`. What the cells look like decides only what is asked, and in which order it is offered.

`table` reads the cells, `columns` finds the text and the labels, `labels` says what those mean, and `entry` adds the
annotators. `starter` puts an experiment around that entry.
"""
