DOWNLOADS = Path(plan.cache_dir, "downloads").expanduser()


rule download:
    """Fetch one file, or save a `hub` subset. It knows only missing ones, so no rerun or clean-up touches a download."""
    output:
        file=f"{DOWNLOADS}/{{file}}",
    log:
        "results/logs/downloads/{file}.log",
    wildcard_constraints:
        file="|".join(re.escape(file) for file in layout.downloads if not (DOWNLOADS / file).exists()) or "(?!)",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("download", "mirror"),
    script:
        "../workflow_scripts/download_file.py"


rule dataset:
    """Read, check and split one dataset. It reads its keys, `labels` too, but not its wording, title or `groups`."""
    input:
        files=source_files,
        stamp=stamp("results/datasets/{dataset}.parquet"),
    output:
        dataset="results/datasets/{dataset}.parquet",
    log:
        "results/logs/datasets/{dataset}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings(*every_key("dataset", DatasetSource), "checksums.dataset", "cache_dir"),
    script:
        "../workflow_scripts/read_dataset.py"


rule sample:
    """Draw the demonstrations and the evaluation rows."""
    input:
        datasets=dataset_files,
        stamp=stamp("results/{experiment}/samples.parquet"),
    output:
        samples="results/{experiment}/samples.parquet",
    log:
        "results/logs/{experiment}/sample.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings(
            "datasets",
            "seeds",
            "shots",
            "eval_size",
            "folds",
            "methods.learn",
            if_training=["fit_size"],
            calibration=["selection", "retriever", "demonstrations", "eval_selection"],
            annotators=[
                "prompting",
                "cot_shots",
                "groups",
                "group_size",
                "group_count",
                "aggregates",
                "replaced",
                "max_candidates",
            ],
        ),
    script:
        "../workflow_scripts/draw_samples.py"


rule prompts:
    """Write every request: the test prompts and the probes. Methods count only by the kinds of prompt that they need."""
    input:
        samples="results/{experiment}/samples.parquet",
        stamp=stamp("results/{experiment}/prompts.parquet"),
    output:
        prompts="results/{experiment}/prompts.parquet",
    log:
        "results/logs/{experiment}/prompts.log",
    localrule: True
    conda:
        prompts_environment
    params:
        settings=settings(
            *WORDING,
            "methods.demands",
            "checksums.probes",
            "decoding",
            "content_free",
            "domain_samples",
            "shuffles",
            "held_out",
            calibration=["label_spaces", "templates", "ablations", "checksums.retriever"],
            annotators=["chain_tokens"],
        ),
    script:
        "../workflow_scripts/write_prompts.py"


rule texts:
    """List the texts that a sentence encoder is to read, for `embedding` and `blend`."""
    input:
        samples="results/{experiment}/samples.parquet",
        stamp=stamp("results/{experiment}/texts.parquet"),
    output:
        texts="results/{experiment}/texts.parquet",
    log:
        "results/logs/{experiment}/texts.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    script:
        "../workflow_scripts/list_texts.py"
