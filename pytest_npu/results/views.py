"""Writes a run's views from its results.jsonl."""

from pathlib import Path

from pytest_npu.results import junit
from pytest_npu.results.journal import read_run
from pytest_npu.results.stored import write_whole


def write_views(folder: Path, baseline: Path | None = None) -> None:
    run = read_run(folder)
    facts = {"run": run.start.id, "started": run.start.started, "build_id": run.start.build_id}
    write_whole(folder / "junit.xml", junit.render(run.results.values(), run.problems, facts))
