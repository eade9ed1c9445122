"""What the Snakefile and the commands need to know about a project. In reading order:

invocation   one call of Snakemake: what the rules ask about its config, and its start and end
layout       where each result is
settings     the value of each config key that a rule names
origin       the record of what a result was made from, which every job writes
currency     whether a result's origin still holds. It decides what reruns, and what `summary` may show
job, logs    what surrounds each script: its settings, its origin and its log
resources    what a scoring job asks for
lock         one run at a time in a folder
display      what `priorscope run` shows

`project`, `workload`, `status` and `cost` serve the commands that start no Snakemake.
"""
