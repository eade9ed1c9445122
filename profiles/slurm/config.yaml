# snakemake --profile profiles/slurm --configfile yours.yaml
# Local models' scoring and Demux are submitted, each with its `resources`. All else runs on the login node.
executor: slurm
jobs: 50
local-cores: 4
retries: 2 # a retry resumes from the score store
keep-going: true
latency-wait: 60

# Your cluster's names go here, or per model under `resources.extra`. Jobs that only read stored replies ask for
# no GPU and go to the default partition, so if your GPU partition refuses those, name it per model.
# default-resources:
#   slurm_account: my-lab
#   slurm_partition: batch

# Spread each model over several jobs:
# set-scatter:
#   score: 4

# Without accounting (sacct):
# slurm-status-command: squeue
