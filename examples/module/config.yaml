rank_by: accuracy # a key of your own

priorscope: # all of priorscope's keys go under this one
  experiments:
    calibration:
      study: calibration
      models: [smollm2-135m]
      datasets: [staicc_mr]
      seeds: [0, 1]
      eval_size: 20
