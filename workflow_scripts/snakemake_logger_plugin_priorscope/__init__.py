"""`--logger priorscope`. Snakemake finds a logger by the name of its package, and wants a class `LogHandler` in it."""

from priorscope.workflow.display import Display as LogHandler

__all__ = ["LogHandler"]
