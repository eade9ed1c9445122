"""priorscope: how much of a few-shot prediction is the model's prior?

download -> dataset -> sample -> prompts -> score -> predictions -> metrics -> figures, tables -> report

Each rule's first input holds the settings that it depends on, and changes only when they do.
"""

from functools import partial

from priorscope.files import file_name
from priorscope.workflow.launch import Launch
from priorscope.workflow.layout import Layout, one_of

launch = Launch(workflow, config)
plan = launch.plan
layout = Layout(plan)


wildcard_constraints:
    dataset=one_of(plan.datasets),
    model=one_of(plan.models),
    experiment=one_of(plan.experiments),
    name=r"\w+",


rule all:
    default_target: True
    localrule: True
    input:
        layout.all_results(),
        layout.drawn("figure"),
        layout.drawn("table"),
        "results/report.html",


include: "rules/data.smk"
include: "rules/scoring.smk"
include: "rules/calibration.smk"
include: "rules/annotators.smk"
include: "rules/figures.smk"
