# `description` is every key of the experiment, with the titles and other descriptive keys of what it names.

FORMATS = sorted(plan.figures.formats, key=lambda suffix: suffix != "png")  # Snakemake's report shows the first


rule figure:
    """Draw one figure, in each of `figures.formats` and for the report."""
    input:
        results=metrics_files,
        stamp=stamp("results/{experiment}/pictures/{name}.json"),
    output:
        shown=report(
            f"results/{{experiment}}/figures/{{name}}.{FORMATS[0]}",
            caption="caption.rst",
            category="{experiment}",
            subcategory="Figures",
        ),
        others=[f"results/{{experiment}}/figures/{{name}}.{suffix}" for suffix in FORMATS[1:]],
        picture="results/{experiment}/pictures/{name}.json",
    log:
        "results/logs/{experiment}/figures/{name}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("description", "figures"),
        caption=invocation.caption,
    script:
        "../workflow_scripts/draw_figure.py"


# A rule for each experiment, because its grid decides which tables it has.
for experiment in plan.experiments:
    tables = [f"results/{{experiment}}/tables/{name}" for name in layout.outputs[experiment, "table"]]

    rule:
        """Write all of an experiment's tables. Each takes far less time than starting a job does."""
        name:
            rule_name("tables", experiment, plan.experiments)
        input:
            results=metrics_files,
            stamp=stamp("results/{experiment}/tables.json"),
        output:
            csv=[report(f"{table}.csv", category="{experiment}", subcategory="Tables") for table in tables],
            md=[f"{table}.md" for table in tables],
            tex=[f"{table}.tex" for table in tables],
            printed="results/{experiment}/tables.json",
        log:
            "results/logs/{experiment}/tables.log",
        wildcard_constraints:
            experiment=one_of([experiment]),
        localrule: True
        conda:
            "../envs/analysis.yaml"
        params:
            settings=settings("description", "figures.width"),
        script:
            "../workflow_scripts/write_tables.py"


rule report:
    """One self-contained page, which also shows the whole config."""
    input:
        results=layout.all_results(),
        pictures=layout.pictures(),
        tables=[f"results/{file_name(name)}/tables.json" for name in plan.experiments],
        stamp=stamp("results/report.html"),
    output:
        page="results/report.html",
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        settings=settings("config"),
    script:
        "../workflow_scripts/write_report.py"
