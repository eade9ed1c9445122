models:
  tiny: {source: ./model, dtype: float32, device: cpu}
datasets:
  reviews:
    train: reviews.csv
    labels: {neg: bad, mid: [fair, so-so], pos: good}
    instruction: "Say {labels_or}."
  ratings: {train: ratings.csv, annotator: rater, multilabel: true, chain: why}
  votes: {train: votes.csv, annotator_columns: [ann, bob, cyd]}
methods:
  softened: {function: "mine.py:softened", probes: [held_out, shuffled], sees: demonstrations}
experiments:
  main:
    study: calibration
    models: [tiny]
    datasets: [reviews]
    shots: [0, 4]
    seeds: [0, 1]
    eval_size: 6
    label_spaces: [original, numbers]
    methods:
      [original, contextual, domain_demo, domain_test, in_context, batch, leave_one_out, domain_pmi, prototypical,
       supervised, softened]
    lambdas: [0.5, 1]
    shuffles: [1, 2]
    domain_samples: 2
    ablations: [content_free, random_words]
  sets:
    study: calibration
    models: [tiny]
    datasets: [reviews]
    shots: [3]
    seeds: [0, 1]
    eval_size: 6
    selection: balanced
    eval_selection: balanced
    label_spaces: [permuted, symbols]
    templates: [default, question]
    methods: [original, contextual]
    demonstrations: {leaning: {like: pos}}
  raters:
    study: annotators
    models: [tiny]
    datasets: [ratings]
    prompting: [icl, cot]
    decoding: [generate, score]
    shots: [3]
    seeds: [0, 1]
    eval_size: 6
    chain_tokens: 2
    aggregates: [union, dawid_skene]
    replaced: [0.5]
    methods: [original, in_context, leave_one_out]
  voters:
    study: annotators
    models: [tiny]
    datasets: [votes]
    decoding: [generate, score]
    shots: [3]
    seeds: [0, 1]
    eval_size: 6
    methods: [original, contextual]
figures: {dpi: 40}
