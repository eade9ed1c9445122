# A published method with a probe of its own, beside the built-in ones. In this folder:
#
#   priorscope run
#
# Then put \input{results/main/tables/summary} in a paper that loads booktabs. tables/parameters has each alpha.
probes:
  mismatched: {function: "method.py:mismatched", needs_demonstrations: true}
methods:
  contrastive:
    function: "method.py:contrastive"
    title: Contrastive
    sees: demonstrations
    probes: [mismatched]
    parameters: {alpha: [1, 0.5, 2]} # the paper's comes first, and stands in the headline
experiments:
  main:
    study: calibration
    models: [smollm2-135m]
    datasets: [staicc_mr, staicc_trec]
    shots: [6]
    selection: balanced
    seeds: [0, 1, 2]
    eval_size: 30
    methods: [original, contextual, in_context, batch, contrastive]
    baselines: [original, in_context]
