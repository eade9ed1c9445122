# Chochlakis et al. (2025). It needs GPUs, bitsandbytes, and access to Llama 2 and 3.
# The two hosted models need OPENAI_API_KEY, and are paid for by the token: `priorscope check` estimates how many.
# OpenAI's shutdown dates for them are 2026-10-23 and 2027-01-14. With their replies in your store, set `without: []`.
without: [gpt-3.5-turbo, gpt-4o-mini]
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
