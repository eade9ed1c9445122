rule calibration_metrics:
    """Macro-F1, accuracy and diagnostics for every cell and method."""
    input:
        predictions=predictions_files,
        samples="results/{experiment}/samples.parquet",
        stamp=stamp("results/{experiment}/metrics.parquet"),
    output:
        metrics="results/{experiment}/metrics.parquet",
        metrics_csv="results/{experiment}/metrics.csv",
        distributions="results/{experiment}/distributions.parquet",
        confusions="results/{experiment}/confusions.parquet",
        priors="results/{experiment}/priors.parquet",
        changes="results/{experiment}/changes.parquet",
    log:
        "results/logs/{experiment}/metrics.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("calibration")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("models"),
    script:
        "../workflow_scripts/compute_metrics.py"


rule comparisons:
    """Intervals for each method against the `baselines`; between models, templates and shots; and on wrong labels."""
    input:
        datasets=dataset_files,
        predictions=predictions_files,
        metrics="results/{experiment}/metrics.parquet",
        stamp=stamp("results/{experiment}/comparisons.parquet"),
    output:
        comparisons="results/{experiment}/comparisons.parquet",
        comparisons_csv="results/{experiment}/comparisons.csv",
        categories="results/{experiment}/categories.parquet",
        categories_csv="results/{experiment}/categories.csv",
        contrasts="results/{experiment}/contrasts.parquet",
        contrasts_csv="results/{experiment}/contrasts.csv",
        reliance="results/{experiment}/reliance.parquet",
        reliance_csv="results/{experiment}/reliance.csv",
    log:
        "results/logs/{experiment}/comparisons.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("calibration")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("metric", "baselines", "models", "datasets", "datasets.category", "seeds", "demonstrations"),
    script:
        "../workflow_scripts/compare_methods.py"


rule estimates:
    """What to expect on new rows, beside baselines that learn from `fit_size` rows, and the learning curves."""
    input:
        datasets=dataset_files,
        predictions=predictions_files,
        stamp=stamp("results/{experiment}/estimates.parquet"),
    output:
        estimates="results/{experiment}/estimates.parquet",
        estimates_csv="results/{experiment}/estimates.csv",
        learning="results/{experiment}/learning.parquet",
        learning_csv="results/{experiment}/learning.csv",
    log:
        "results/logs/{experiment}/estimates.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("calibration")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings(
            "datasets",
            "models",
            "metric",
            "methods.built_in",
            "fit_size",
            "folds",
            "seeds",
            "eval_size",
            "eval_selection",
            "retriever",
            "demonstrations",
        ),
    script:
        "../workflow_scripts/estimate_quality.py"


rule doubtful:
    """The labelled rows whose label the best setting finds least likely."""
    input:
        predictions=predictions_files,
        stamp=stamp("results/{experiment}/doubtful.parquet"),
    output:
        doubtful="results/{experiment}/doubtful.parquet",
        doubtful_csv="results/{experiment}/doubtful.csv",
    log:
        "results/logs/{experiment}/doubtful.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("calibration")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("datasets", "models"),
    script:
        "../workflow_scripts/find_doubtful.py"
