# The experiments of Chochlakis et al. (2025), and those that go beyond it, with a model for a CPU.
experiments:
  icl: # scored decoding, since small models nearly always generate `none`
    study: annotators
    models: [smollm2-135m]
    datasets: [mfrc_sample, hs_brexit]
    shots: [45]
    seeds: [0, 1]
    eval_size: 60
    decoding: [score]
    max_candidates: 10
    aggregates: [union, unanimity, dawid_skene]
    replaced: [0.5, 1]
    methods: [original, in_context, batch]
    held_out: 4
  generated:
    study: annotators
    models: [smollm2-135m]
    datasets: [mfrc_sample]
    groups: {mfrc_sample: [[00, 01, 03]]} # the group that has chains
    prompting: [icl, cot]
    shots: [45]
    seeds: [0, 1]
    eval_size: 60
    chain_tokens: 80
    demux:
      {encoder: sentence-transformers/all-MiniLM-L6-v2, learning_rate: 1.5e-4, batch_size: 16, epochs: 3, class_weights: true}
