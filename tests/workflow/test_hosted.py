"""A hosted model in the workflow, against a mock."""

from support.building import build
from support.commands import snakemake
from support.hosted import KEY, reply, well_behaved
from support.server import serving
from support.workflow import BEFORE_SCORING, small_config


def test_the_key_reaches_the_server_and_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    seen = []

    def repeats_the_key_at_last(request, body):
        seen.append(request.headers["Authorization"])
        return reply({"error": f"bad {seen[-1]}"}, 401) if len(seen) > 5 else well_behaved(request, body)

    with serving(repeats_the_key_at_last) as url:
        config = small_config(tmp_path, "mock")
        config["models"]["tiny"]["api"] = {"base_url": url, "key_variable": "MY_KEY"}
        build(tmp_path, config, *BEFORE_SCORING)
        run = snakemake(
            tmp_path, config, "results/main/scores/tiny.parquet", "--printshellcmds", status=1, job_processes=True
        )
    assert set(seen) == {f"Bearer {KEY}"}
    assert "bad Bearer [key]" in run.output
    assert "50 prompt and 10 completion tokens" in run.score_log()
    assert KEY not in run.output
    assert "Traceback" not in run.output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
