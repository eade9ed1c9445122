"""Download, read, normalise, split and sample datasets."""
