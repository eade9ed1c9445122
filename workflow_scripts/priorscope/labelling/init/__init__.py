"""`priorscope init`: a config for a file of labelled texts."""
