# The default run: both studies on a small model, in a few minutes on a laptop.
# Your own config (`--configfile`) replaces `experiments` whole. docs/reference/config.md lists every key.
experiments:
  calibration:
    study: calibration
    models: [smollm2-135m]
    datasets: [staicc_mr, staicc_subj, staicc_financial_phrasebank]
    shots: [8]
    seeds: [0, 1, 2] # the probes of a fourth would cost more than all the test rows
    eval_size: 30
    label_spaces: [original, numbers]
    methods: [original, contextual, domain_demo, domain_test, in_context, batch]
    lambdas: [0.5]
  annotators:
    study: annotators
    models: [smollm2-135m]
    datasets: [example_feelings] # model-written and model-labelled: it shows the format and is no evidence
    prompting: [icl, cot]
    decoding: [score]
    shots: [16]
    cot_shots: [6]
    seeds: [0, 1]
    eval_size: 10
    max_candidates: 8
    chain_tokens: 48
