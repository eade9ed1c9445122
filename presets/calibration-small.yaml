# The experiments of calibration-paper.yaml with models for a CPU. Only `main` has all 27 datasets.
experiments:
  main: &main
    study: calibration
    models: [pythia-70m, pythia-160m]
    datasets:
      [sst2, mr, cr, subj, trec, agnews, financial_phrasebank, poem_sentiment, rte, cb, wnli, sick, anli,
       tweet_eval_hate, tweet_eval_irony, tweet_eval_offensive, tweet_eval_stance_atheism,
       tweet_eval_stance_feminist, hate_speech18, ethos_binary, ethos_disability, ethos_gender,
       ethos_national_origin, ethos_race, ethos_religion, ethos_violence, social_bias_frames]
    label_spaces: [original, numbers]
    seeds: [0, 1]
    eval_size: 50
  label_spaces: &few
    <<: *main
    datasets: [trec, sick, tweet_eval_irony]
    label_spaces: [permuted, symbols]
  chat:
    <<: *few
    models: [smollm2-135m-instruct]
    datasets: [trec]
    label_spaces: [original, numbers]
  shots: &one_model
    <<: *few
    models: [pythia-70m]
    label_spaces: [original, numbers]
    shots: [0, 8, 12, 16]
  ablations: # and the lambda sweep
    <<: *one_model
    shots: [8]
    lambdas: [0, 0.25, 0.5, 0.75, 1]
    shuffles: [1, 5, 10]
    ablations: [content_free, random_words]
  shortcut:
    <<: *few
    models: [pythia-160m]
    datasets: [agnews]
    shots: [0, 4]
    label_spaces: [original]
    methods: [original]
    eval_selection: balanced
    demonstrations: {business: {like: 3}, sports: {like: 2}, world: {like: 1}, technology: {like: 4}}
  beyond: # every method, under three templates
    <<: *one_model
    shots: [8]
    label_spaces: [original]
    templates: [default, question, bare]
    methods:
      [original, contextual, domain_demo, domain_test, in_context, batch, leave_one_out, domain_pmi, prototypical,
       supervised]
