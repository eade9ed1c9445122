# The scored experiment of annotators-small.yaml, with the same prompts and a larger model.
experiments:
  larger:
    study: annotators
    models: [smollm2-360m-instruct]
    datasets: [mfrc_sample, hs_brexit]
    shots: [45]
    seeds: [0, 1]
    eval_size: 60
    decoding: [score]
    max_candidates: 10
    methods: [original, batch]
