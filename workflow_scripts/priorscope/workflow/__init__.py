"""What the Snakefile needs to know: targets, each job's settings, and resources."""
