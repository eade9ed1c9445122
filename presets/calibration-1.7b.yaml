# The claims of Jang et al. (2024) with SmolLM2-1.7B-Instruct beside the 135M model of its family, on a CPU.
# Both run in bfloat16 if the CPU has it. The larger then needs about 8 GB.
models:
  smollm2-135m-instruct: {dtype: fast}
  smollm2-1.7b-instruct: {dtype: fast}
  135m-turns:
    {source: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: fast, chat_turns: true, title: SmolLM2 135M in chat turns}
  1.7b-turns:
    {source: HuggingFaceTB/SmolLM2-1.7B-Instruct, dtype: fast, chat_turns: true, title: SmolLM2 1.7B in chat turns}
experiments:
  claims: &claims # datasets with short texts, from all three categories
    study: calibration
    models: [smollm2-135m-instruct, smollm2-1.7b-instruct]
    datasets: [poem_sentiment, trec, sick, tweet_eval_irony]
    seeds: [0, 1, 2, 3]
    eval_size: 20
    label_spaces: [original, numbers]
    methods: [original, contextual, domain_demo, domain_test, in_context, batch]
    lambdas: [0, 0.25, 0.5, 0.75, 1]
  relabelled: &pair
    <<: *claims
    label_spaces: [permuted, symbols]
    methods: [original, in_context]
    lambdas: [0.5]
  shots: &shortest
    <<: *pair
    datasets: [poem_sentiment, trec] # the shortest texts
    label_spaces: [original]
    shots: [8, 16]
  turns:
    <<: *shortest
    models: [135m-turns, 1.7b-turns]
    shots: [8]
  wide: # the small model alone can afford more datasets and seeds
    <<: *claims
    models: [smollm2-135m-instruct]
    datasets: [poem_sentiment, trec, sst2, sick, wnli, tweet_eval_irony, ethos_binary, hate_speech18]
    seeds: [0, 1, 2, 3, 4]
    label_spaces: [original, numbers, permuted, symbols]
  ablations:
    <<: *claims
    models: [smollm2-135m-instruct]
    label_spaces: [original]
    methods: [original, in_context]
    lambdas: [0, 0.5, 1]
    shuffles: [1, 5, 10]
    ablations: [content_free, random_words]
