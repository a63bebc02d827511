"""The Windows box and a Linux board, through pytest."""

import shutil

from tests.e2e.test_python_tests import AWKWARD
from tests.e2e.user_project import CAPITAL
from tests.lab.windows import standin_llm


def test_windows_runs_measures_and_names_its_faults(project, windows_lab):
    (project.root / "runner").mkdir()
    shutil.copy(standin_llm(), project.root / "runner")
    project.write("models/tiny.bin", "weights")
    generate = {
        "argv": ["standin_llm", "generate", "{model}", "{prompt}", "{max_tokens}"],
        "text": "(?s)<reply>(.*)</reply>",
        "decode_tps": r"decode \d+ tokens ([\d.]+) tok/s",
    }
    project.write(
        "artifacts/manifest.yaml",
        {
            "runners": {"mine": {"kind": "command", "windows": "../runner", "generate": generate}},
            "models": {"tiny": {"runner": "mine", "path": "../models/tiny.bin", "backend": "cpu"}},
        },
    )
    project.write("devices.yaml", {"devices": {"box": windows_lab.device_entry}})
    modes = {"crash": "crash", "spawn": "timeout", "flood": "timeout", "exit 0": "no-result"}
    faulty = {mode: {"generate": {"prompt": f"!{mode}"}, "timeout": "5s"} for mode in modes}
    echo = {"run": {"runner": "mine", "argv": ["standin_llm", "echo", AWKWARD]}}
    project.suite({"capital": CAPITAL, **faulty, "echo": echo})

    ended = project.pytest("--soc", "X Elite")

    cases = {result.key.case: result for result in ended.cases.values()}
    causes = {name: result.problem and result.problem.cause for name, result in cases.items()}
    assert causes == {"capital": None, **modes, "echo": None}
    assert (cases["capital"].soc, cases["capital"].os) == ("SC8380XP", "windows")
    assert cases["capital"].figures.keys() >= {"decode_tps", "peak_rss_mb"}
    assert "0xC0000005" in cases["crash"].problem.message
    assert cases["crash"].pushed_bytes == 0
    echoed = ended.folder / cases["echo"].logs / "01-subject.stdout.txt"
    assert echoed.read_bytes() == AWKWARD.encode() + b"\0"
    assert not [line for line in windows_lab.processes() if "standin_llm" in line]


def test_a_linux_board_is_found_and_gets_its_prompt_byte_for_byte(project, linux_board):
    project.write("devices.yaml", {"devices": {"board": linux_board.device_entry}})
    project.scripted({"tiny": 'printf %s "$input" >&2'})
    project.suite({"awkward": {"generate": {"prompt": AWKWARD}}})

    ended = project.pytest()

    assert (ended.status, list(ended.cases)) == (0, ["awkward[qcs6490-tiny]"])
    assert (
        ended.folder / ended.case.logs / "01-subject.stderr.txt"
    ).read_bytes() == AWKWARD.encode()
