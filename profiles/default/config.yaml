# Snakemake applies this profile to every run of this workflow, beside any that is named.
rerun-incomplete: true # every step can be repeated
nolock: true # Snakemake's lock would outlive a killed run, so the Snakefile takes one that does not
scheduler: greedy # most jobs are too short to be worth solving for
