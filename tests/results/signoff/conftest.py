import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.results.made import SUITE, baseline_of, write_run
from tests.results.signoff.release import (
    CASES,
    MANIFEST,
    POLICY,
    complete,
)


@pytest.fixture
def runs(tmp_path):
    return lambda *results, **how: write_run(tmp_path / "runs", *results, **how)


@pytest.fixture
def signoff(command, tmp_path):
    """Checks that every view gives the verdict, and returns the JSON's lists as text."""
    for name, text in {"artifacts/manifest.yaml": MANIFEST, SUITE: CASES}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text, encoding="utf-8")
    baseline_of(*complete()).save(tmp_path / "main.json")

    def run(verdict, *options, policy="models: small\n", suite=""):
        Path("signoff.yaml").write_text(POLICY + policy, encoding="utf-8")
        Path(SUITE).write_text(CASES + suite, encoding="utf-8")
        status, printed = command("signoff", "runs", *options, "--out", "out")
        assert printed.startswith(f"{verdict}  "), printed
        assert status == {"GO": 0, "NO-GO": 1, "INCOMPLETE": 3}[verdict]
        told = json.loads(Path("out/signoff.json").read_bytes())
        assert (told["verdict"], bool(told["reasons"])) == (verdict, verdict != "GO")
        assert all(reason in printed for reason in told["reasons"])
        assert Path("out/summary.md").read_text(encoding="utf-8").startswith(f"# {verdict}\n")
        assert f" {verdict}</h1>" in Path("out/report.html").read_text(encoding="utf-8")
        junit = ElementTree.parse("out/junit.xml").getroot()
        assert bool(junit.findall(".//failure")) == (verdict == "NO-GO")
        assert verdict == "NO-GO" or bool(junit.findall(".//error")) == (verdict != "GO")
        return {name: "\n".join(told[name]) for name in ("reasons", "known_failures", "notes")}

    return run
