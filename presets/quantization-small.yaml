# Table 3 of Chochlakis et al. (2025) with a model for a CPU. It needs bitsandbytes.
models:
  smol-4bit: {source: HuggingFaceTB/SmolLM2-135M, dtype: bfloat16, quantization: 4bit}
  smol-8bit: {source: HuggingFaceTB/SmolLM2-135M, dtype: bfloat16, quantization: 8bit}
  smol-16bit: {source: HuggingFaceTB/SmolLM2-135M, dtype: bfloat16}
experiments:
  quantization:
    study: annotators
    models: [smol-4bit, smol-8bit, smol-16bit]
    datasets: [mfrc_sample]
    groups: {mfrc_sample: [[00, 01, 03]]}
    decoding: [score]
    max_candidates: 7
    shots: [8]
    seeds: [0, 1]
    eval_size: 30
