# download -> dataset -> sample -> prompts -> score -> predictions -> metrics -> figures, tables -> report
#
# A rule names the config keys that it reads under `settings`. Its job runs again when one of them changes, or one of
# its inputs, or the code that it imports. rules/common.smk says how.

from pathlib import Path

from snakemake.utils import min_version

min_version("9.14.5")

if not workflow.configfiles and Path("config.yaml").exists():

    configfile: "config.yaml"


include: "rules/common.smk"


rule all:
    input:
        layout.all_results(),
        layout.drawn("figure"),
        layout.drawn("table"),
        "results/report.html",
        [pin_path(model) for model in plan.needed_models],
    localrule: True


include: "rules/data.smk"
include: "rules/scoring.smk"
include: "rules/calibration.smk"
include: "rules/annotators.smk"
include: "rules/figures.smk"


onstart:
    invocation.start()


onsuccess:
    invocation.end()


onerror:
    invocation.end()
