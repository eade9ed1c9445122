"""The `priorscope` command."""
