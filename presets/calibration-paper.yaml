# Jang et al. (2024), experiment by experiment. It needs GPUs, and access to Llama 2 on the Hugging Face Hub.
# Experiments share the score store, so a prompt that two of them need is scored once.
experiments:
  main: &main # Figure 2; Tables 9 to 14
    study: calibration
    models: [opt-2.7b, opt-6.7b, opt-13b, gpt-neo-2.7b, gpt-j-6b, gpt-neox-20b, llama2-7b, llama2-13b]
    datasets:
      [sst2, mr, cr, subj, trec, agnews, financial_phrasebank, poem_sentiment, rte, cb, wnli, sick, anli,
       tweet_eval_hate, tweet_eval_irony, tweet_eval_offensive, tweet_eval_stance_atheism,
       tweet_eval_stance_feminist, hate_speech18, ethos_binary, ethos_disability, ethos_gender,
       ethos_national_origin, ethos_race, ethos_religion, ethos_violence, social_bias_frames]
    label_spaces: [original, numbers]
    on_overflow: skip # a rare draw of long NLI demonstrations may exceed 2,048 tokens
  chat: # Figure 3; Tables 15 and 16
    <<: *main
    models: [llama2-chat-7b, llama2-chat-13b]
  large: # Figure 4; Tables 17 and 18
    <<: *main
    models: [opt-66b, llama2-70b, llama2-chat-70b]
  permuted: # Figures 5 and 7
    <<: *main
    label_spaces: [permuted]
  symbols: # Figures 6 and 8
    <<: *main
    models: [opt-6.7b, opt-13b, gpt-j-6b, gpt-neox-20b, llama2-7b, llama2-13b]
    label_spaces: [symbols]
  shots: # Figure 9
    <<: *main
    models: [gpt-j-6b]
    shots: [8, 12, 16]
  lambdas: # Tables 3, 5, 6 and 8
    <<: *main
    models: [gpt-j-6b, opt-6.7b, llama2-7b]
    lambdas: [0, 0.25, 0.5, 0.75, 1]
  ablations: # Tables 2 and 4
    <<: *main
    models: [gpt-j-6b]
    lambdas: [0, 0.5, 1]
    shuffles: [1, 5, 10]
    ablations: [content_free, random_words]
  shortcut: # Figure 1; Table 1
    study: calibration
    models: [gpt-j-6b]
    datasets: [agnews]
    shots: [0, 4]
    methods: [original]
    eval_selection: balanced
    demonstrations: {business: {like: 3}, sports: {like: 2}, world: {like: 1}, technology: {like: 4}}
