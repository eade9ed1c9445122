# The claims of Chochlakis et al. (2025) with SmolLM2-1.7B-Instruct beside the 135M model of its family, on a CPU.
# Answers are generated, as in the paper. Both run in bfloat16 if the CPU has it. The larger then needs about 10 GB.
models:
  smollm2-135m-instruct: {dtype: fast}
  smollm2-1.7b-instruct: {dtype: fast}
experiments:
  generated_icl: &icl
    study: annotators
    models: [smollm2-135m-instruct, smollm2-1.7b-instruct]
    datasets: [mfrc_sample, hs_brexit]
    groups: {mfrc_sample: [[00, 01, 03]]} # the group that has chains
    shots: [45]
    seeds: [0, 1] # two, so that a trend can be fitted on disjoint seeds
    eval_size: 40
  chains:
    <<: *icl
    models: [smollm2-135m-instruct]
    datasets: [mfrc_sample]
    prompting: [icl, cot]
    chain_tokens: 80
