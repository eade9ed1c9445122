# The claims of Jang et al. (2024) with SmolLM2-1.7B-Instruct beside the 135M model of its family, on a CPU.
# Both run in bfloat16, and the larger needs about 8 GB of memory.
models:
  smollm2-135m-instruct: {dtype: bfloat16}
  smollm2-1.7b-instruct: {dtype: bfloat16}
experiments:
  claims: &claims # three datasets of each category, with short texts
    study: calibration
    models: [smollm2-135m-instruct, smollm2-1.7b-instruct]
    datasets: [sst2, trec, financial_phrasebank, sick, wnli, rte, tweet_eval_hate, tweet_eval_irony, ethos_binary]
    seeds: [0, 1, 2]
    eval_size: 100
    label_spaces: [original, numbers, permuted]
    methods: [original, contextual, domain_demo, domain_test, in_context, batch]
    lambdas: [0, 0.25, 0.5, 0.75, 1]
  noise: # how much each model relies on its prior
    <<: *claims
    datasets: [sst2, trec, financial_phrasebank]
    label_spaces: [original]
    methods: [original, contextual, in_context, batch]
    lambdas: [0.5]
    demonstrations:
      noisy: {label_noise: [0, 0.5, 1]}
