scattergather:
    score=1,


rule pin_model:
    """Fix a model to a Hub commit, or to a fingerprint of its files. A rerun moves no pin to a newer commit."""
    input:
        stamp=stamp("results/models/{model}.json"),
    output:
        pin=update("results/models/{model}.json"),
    log:
        "results/logs/models/{model}.log",
    wildcard_constraints:
        # A pin says which stored replies are the model's, and may not be recoverable.
        model=one_of([] if "--delete-all-output" in sys.argv else plan.models),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings(
            "model.source",
            "model.revision",
            "model.tokenizer",
            "model.adapter",
            "model.api.base_url",
            "checksums.model",
        ),
        model=whole_model,
    script:
        "../workflow_scripts/pin_model.py"


rule fetch_model:
    """Download one model, so that one which cannot be had stops no other."""
    input:
        pin="results/models/{model}.json",
    output:
        temp(touch("results/models/{model}.json.fetched")),
    log:
        "results/logs/fetch/{model}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("model.source", "model.revision"),
        model=whole_model,
    script:
        "../workflow_scripts/fetch_model.py"


rule fetch:
    """Download every model and dataset, for compute nodes that have no network."""
    input:
        models=[f"{pin_path(model)}.fetched" for model in plan.needed_models],
        datasets=[dataset_path(name) for name in plan.datasets],
    log:
        "results/logs/fetch.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        encoders=sorted({*(demux.encoder for demux in plan.demux.values()), *plan.retrievers.values()}),
    script:
        "../workflow_scripts/fetch_encoders.py"


# A rule for each model, because its resources' names cannot depend on a wildcard.
for alias, model in plan.models.items():

    rule:
        """Answer one model's requests, from the score store where it has them.

        The keys that only say how fast, such as `batch_tokens`, `resources` and `api.concurrency`, rerun nothing.
        """
        name:
            rule_name("score", alias, plan.models)
        input:
            prompts=requests_file,
            pin="results/models/{model}.json",
            stamp=stamp("results/{experiment}/shards/{model}/{scatteritem}.parquet"),
        output:
            shard="results/{experiment}/shards/{model}/{scatteritem}.parquet",
        log:
            "results/logs/{experiment}/score/{model}.{scatteritem}.log",
        wildcard_constraints:
            model=one_of([alias]),
        localrule: model.api is not None
        conda:
            "../envs/models.yaml"
        threads: scoring_threads
        resources:
            **scoring_resources(model, must_compute),
        params:
            settings=settings(
                "on_overflow",
                "cache_dir",
                "checksums.pin",
                "model.source",
                "model.revision",
                "model.tokenizer",
                "model.adapter",
                "model.is_encoder",
                "model.dtype",
                "model.quantization",
                "model.device",
                "model.trust_remote_code",
                "model.chat_template",
                "model.chat_template_arguments",
                "model.system_prompt",
                "model.chat_turns",
                "model.api.base_url",
                "model.api.endpoint",
                "model.api.scoring",
                "model.api.top_logprobs",
                "model.api.parameters",
            ),
            model=whole_model,
        script:
            "../workflow_scripts/score.py"


rule gather_scores:
    """Join the shards into the experiment's probability cache."""
    input:
        shards=gather.score("results/{{experiment}}/shards/{{model}}/{scatteritem}.parquet"),
        stamp=stamp("results/{experiment}/scores/{model}.parquet"),
    output:
        scores="results/{experiment}/scores/{model}.parquet",
    log:
        "results/logs/{experiment}/gather/{model}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    script:
        "../workflow_scripts/gather_scores.py"


rule predictions:
    """Calibrate the scores, or read the generated answers, with every method."""
    input:
        replies=replies_file,
        encoded=encoded_files,
        samples="results/{experiment}/samples.parquet",
        stamp=stamp("results/{experiment}/predictions/{model}.parquet"),
    output:
        predictions="results/{experiment}/predictions/{model}.parquet",
    log:
        "results/logs/{experiment}/predictions/{model}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings(
            *WORDING,
            "datasets",
            "methods",
            "methods.own",
            "checksums.methods",
            "encoder",
            "lambdas",
            "shuffles",
            "normalise_probes",
            calibration=["ablations", "decoding"],
        ),
    script:
        "../workflow_scripts/calibrate.py"
