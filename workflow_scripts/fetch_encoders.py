"""Download the encoders that have no pin: Demux's, and those that retrieve demonstrations."""

from priorscope.workflow.job import running

from priorscope.backends.local.pinning import fetch_files, pin_source

with running(snakemake):
    for encoder in snakemake.params.encoders:
        fetch_files(pin_source(encoder, None, "config.json"), with_weights=True)
