models:
  tiny: {source: ./model, dtype: float32, device: cpu}
datasets:
  reviews:
    train: reviews.csv
    template: "A short review of a film, as a viewer wrote it on the evening after seeing it: {text}\nLabel: {label}"
experiments:
  main:
    study: calibration
    models: [tiny]
    datasets: [reviews]
    shots: [2, 20]
    seeds: [0]
    eval_size: 4
    methods: [original, contextual]
    on_overflow: skip
