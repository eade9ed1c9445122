"""A study's samples and prompts for one dataset, in memory."""

import pyarrow as pa
from priorscope.config.plan import load_plan
from priorscope.workflow.project import draw_prompts, read_dataset


def samples_and_prompts(dataset, name="d", **experiment):
    """`dataset` is its entry in a config. The prompts are a frame with the whole `prompt` added."""
    plan = load_plan(
        {"datasets": {name: dataset}, "experiments": {"e": {"models": "a/b", "datasets": name} | experiment}}
    )
    samples, tables = draw_prompts(plan, "e", read_dataset(plan, name))
    prompts = pa.concat_tables(tables).to_pandas()
    return samples, prompts.assign(prompt=prompts["prefix"].astype(str) + prompts["query"])
