"""`priorscope predict` and `label()`: labels for a file, with class shares."""
