# Chochlakis et al. (2025). It needs GPUs, bitsandbytes, access to Llama 2 and 3, and OPENAI_API_KEY.
# The two hosted models are paid for by the token: `priorscope check` estimates how many.
without: [gpt-3.5-turbo] # OpenAI has shut it down. With its replies in your store, set `without: []`
models:
  gpt-3.5-turbo: {api: {token_cap: 25000000}}
  gpt-4o-mini: {api: {token_cap: 25000000}}
experiments:
  main: # Figures 1 to 12; Table 1; section 4.4.1
    study: annotators
    models:
      [llama2-chat-7b-4bit, llama3-instruct-8b-4bit, llama2-chat-70b-4bit, llama3-instruct-70b-4bit, gpt-3.5-turbo,
       gpt-4o-mini]
    datasets: [mfrc, goemotions]
    prompting: [icl, cot]
    demux: true
    trend_test: runs # stars as in the paper; tables/claims has the sound verdicts
  quantization: # Table 3
    study: annotators
    models: [llama3-instruct-8b-4bit, llama3-instruct-8b-8bit, llama3-instruct-8b]
    datasets: [mfrc]
    groups: {mfrc: [[00, 01, 03]]}
    trend_test: runs
