# snakemake --profile profiles/workstation --configfile yours.yaml
# The rules see to it that a scoring job has its own GPUs and their share of the cores, or all cores.
cores: all
keep-going: true
