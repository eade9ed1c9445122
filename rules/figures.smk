rule figure:
    """Draw one figure, in each of `figures.formats` and for the report. Reruns for `figures` and for any key of its experiment."""
    input:
        settings="results/settings/{experiment}/figure.json",
        results=layout.results,
    output:
        shown=report(layout.figure_files[0], caption="caption.rst", category="{experiment}", subcategory="Figures"),
        others=layout.figure_files[1:],
        picture="results/{experiment}/pictures/{name}.json",
    log:
        "results/logs/{experiment}/figures/{name}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=launch.step,
        caption=partial(layout.caption, "figure"),
    shell:
        "{params.step} figure --log {log:q} --settings {input.settings:q} --results {input.results:q}"
        " --out {output.shown:q} {output.others:q} --picture {output.picture:q}"


rule table:
    """Write one table. Reruns for `figures.width` and for any key of its experiment."""
    input:
        settings="results/settings/{experiment}/table.json",
        results=layout.results,
    output:
        csv=report(
            "results/{experiment}/tables/{name}.csv",
            caption="caption.rst",
            category="{experiment}",
            subcategory="Tables",
        ),
        md="results/{experiment}/tables/{name}.md",
        tex="results/{experiment}/tables/{name}.tex",
    log:
        "results/logs/{experiment}/tables/{name}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=launch.step,
        caption=partial(layout.caption, "table"),
    shell:
        "{params.step} table --log {log:q} --settings {input.settings:q} --results {input.results:q}"
        " --csv {output.csv:q} --md {output.md:q} --tex {output.tex:q}"


rule report:
    """One self-contained page. With `ancient` pictures, Snakemake would leave it stale whenever a figure reruns."""
    input:
        settings="results/settings/report.json",
        results=layout.all_results(),
        pictures=layout.pictures(),
    output:
        out="results/report.html",
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=launch.step,
    shell:
        "{params.step} report --log {log:q} --settings {input.settings:q} --results {input.results:q}"
        " --pictures {input.pictures:q} --out {output.out:q}"
