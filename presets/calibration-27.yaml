# The main comparison on all 27 datasets at 5 seeds and 200 rows: about 2.5 million tokens for each of two small models.
experiments:
  all27:
    study: calibration
    models: [smollm2-135m, pythia-160m]
    datasets:
      [sst2, mr, cr, subj, trec, agnews, financial_phrasebank, poem_sentiment, rte, cb, wnli, sick, anli,
       tweet_eval_hate, tweet_eval_irony, tweet_eval_offensive, tweet_eval_stance_atheism,
       tweet_eval_stance_feminist, hate_speech18, ethos_binary, ethos_disability, ethos_gender,
       ethos_national_origin, ethos_race, ethos_religion, ethos_violence, social_bias_frames]
    eval_size: 200
    label_spaces: [original, numbers]
    methods: [original, contextual, domain_demo, domain_test, in_context, batch, leave_one_out, domain_pmi, prototypical]
    lambdas: [0, 0.25, 0.5, 0.75, 1]
