# Both studies against a local llama.cpp server:  llama-server --model model.gguf --port 8080
models:
  served-chat: {source: local, api: {base_url: "http://127.0.0.1:8080/v1", concurrency: 1}}
  served: {source: local, api: {base_url: "http://127.0.0.1:8080/v1", concurrency: 1, endpoint: completions}}
experiments:
  calibration:
    study: calibration
    models: [served, served-chat]
    datasets: [staicc_mr]
    shots: [4]
    seeds: [0]
    eval_size: 16
    methods: [original, contextual, in_context]
  annotators:
    study: annotators
    models: [served]
    datasets: [example_feelings]
    groups: {example_feelings: [[literal, fiery]]}
    shots: [8]
    seeds: [0]
    eval_size: 8
