# A pattern for pointing catalogue datasets at local files, here the partial copies that the benchmarks use for the
# three largest downloads. The files are not in this repository: give the paths of your own copies, then add it after
# a preset, as in `--configfile presets/calibration-small.yaml examples/stand-ins.yaml`.
datasets:
  agnews:
    train: data/classification/agnews/train.csv # read as the catalogue's file is
  anli:
    train: # `format` starts the reading options afresh
      path: data/classification/anli/ANLI_analysis_r1_dev.csv
      format: csv
      rename: {context: premise, statement: hypothesis, gold_label: label}
      recode: {e: entailment, n: neutral, c: contradiction}
    test:
      path: data/classification/anli/test.jsonl
      format: jsonl
      only: {tag: r1_test}
  social_bias_frames:
    train:
      path: data/classification/social_bias_frames/train_sample.csv
      columns: [offensiveYN, post]
    test: data/classification/social_bias_frames/SBIC.v2.dev.csv
