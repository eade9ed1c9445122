rule annotators_metrics:
    """Score every cell against its perspective's labels, and the perspectives against each other."""
    input:
        predictions=predictions_files,
        samples="results/{experiment}/samples.parquet",
        stamp=stamp("results/{experiment}/metrics.parquet"),
    output:
        metrics="results/{experiment}/metrics.parquet",
        metrics_csv="results/{experiment}/metrics.csv",
        halves="results/{experiment}/halves.parquet",
        label_metrics="results/{experiment}/label_metrics.parquet",
        perspectives="results/{experiment}/perspectives.parquet",
        agreement="results/{experiment}/agreement.parquet",
    log:
        "results/logs/{experiment}/metrics.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("annotators")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("models"),
    script:
        "../workflow_scripts/compute_metrics.py"


rule correlations:
    """Fit each model's trends, and test the paper's five claims over all models."""
    input:
        metrics="results/{experiment}/metrics.parquet",
        halves="results/{experiment}/halves.parquet",
        perspectives="results/{experiment}/perspectives.parquet",
        stamp=stamp("results/{experiment}/correlations.parquet"),
    output:
        correlations="results/{experiment}/correlations.parquet",
        correlations_csv="results/{experiment}/correlations.csv",
        claims="results/{experiment}/claims.parquet",
        claims_csv="results/{experiment}/claims.csv",
    log:
        "results/logs/{experiment}/correlations.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("annotators")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("datasets.metric"),
    script:
        "../workflow_scripts/correlate.py"


rule annotator_questions:
    """Whom does a model follow, can it stand in, whom does it side with, and which labels are doubtful?"""
    input:
        datasets=dataset_files,
        predictions=predictions_files,
        metrics="results/{experiment}/metrics.parquet",
        perspectives="results/{experiment}/perspectives.parquet",
        stamp=stamp("results/{experiment}/stand_in.parquet"),
    output:
        follows="results/{experiment}/follows.parquet",
        follows_csv="results/{experiment}/follows.csv",
        cross_scores="results/{experiment}/cross_scores.parquet",
        cross_scores_csv="results/{experiment}/cross_scores.csv",
        stand_in="results/{experiment}/stand_in.parquet",
        stand_in_csv="results/{experiment}/stand_in.csv",
        attributes="results/{experiment}/attributes.parquet",
        attributes_csv="results/{experiment}/attributes.csv",
        doubtful="results/{experiment}/doubtful.parquet",
        doubtful_csv="results/{experiment}/doubtful.csv",
    log:
        "results/logs/{experiment}/questions.log",
    wildcard_constraints:
        experiment=one_of(layout.experiments("annotators")),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("datasets", "datasets.metric", "models", "epsilon"),
    script:
        "../workflow_scripts/answer_questions.py"


# A rule for each experiment with `demux`, because its resources' names cannot depend on a wildcard.
for experiment in plan.demux:

    rule:
        """Fine-tune the encoder baseline on the aggregate labels."""
        name:
            rule_name("demux", experiment, plan.demux)
        input:
            samples="results/{experiment}/samples.parquet",
            datasets=dataset_files,
            stamp=stamp("results/{experiment}/demux.parquet"),
        output:
            demux="results/{experiment}/demux.parquet",
            demux_csv="results/{experiment}/demux.csv",
        log:
            "results/logs/{experiment}/demux.log",
        wildcard_constraints:
            experiment=one_of([experiment]),
        conda:
            "../envs/models.yaml"
        threads: demux_threads
        resources:
            **resources_for(demux_model(experiment)),
        params:
            settings=settings(
                *every_key("demux", DemuxTraining), "demux.resources.gpus", "checksums.demux", "cache_dir"
            ),
        script:
            "../workflow_scripts/train_demux.py"
