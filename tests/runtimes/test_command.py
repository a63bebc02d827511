from dataclasses import replace

import pytest

from pytest_npu.core.errors import ConfigError, ProductFault
from pytest_npu.core.model import CommandTemplate
from pytest_npu.core.requests import Bench, Generate, Perplexity
from pytest_npu.runtimes.registry import runtime_for
from tests.lab.standins.models import write
from tests.runtimes.jobs import command_of, layout_of, read
from tests.runtimes.samples import OWN_PROGRAM, job_for

COMMAND = runtime_for("command")


@pytest.fixture
def job(tmp_path):
    def make(request, argv=OWN_PROGRAM.argv, patterns=OWN_PROGRAM.patterns, **fields):
        fields.setdefault("commands", {"generate": CommandTemplate(argv, patterns)})
        return job_for("command", tmp_path, request, **fields)

    return make


def test_placeholders_are_filled_once(job):
    argv = ("bin\\my_llm.exe", "--p={prompt}", "{{{system}}}", "{prompt_file}", "{context}")
    request = Generate("{model} \\1 $(x)", system="s", context=64, args=("{prompt}",))
    command = command_of(job(request, argv, args=("-v",)))
    assert command.argv == (
        "my_llm",
        f"--p={request.prompt}",
        "{s}",
        "prompt.txt",
        "64",
        "-v",
        "{prompt}",
    )
    assert command.files == {"prompt.txt": request.prompt.encode()}


def test_a_setting_with_no_placeholder_is_noted(job):
    notes = command_of(job(Generate("Why?", system="s", temperature=0.5))).notes
    assert [note.split("`")[1] for note in notes] == ["system", "temperature"]


def test_the_last_match_in_stdout_beats_stderr(job):
    stdout = "decode 1 tok/s <reply>a</reply> decode 2 tok/s decode 3 tok/s"
    figures = read(job(Generate("Why?")), stdout, "decode 4 tok/s prefill 5 tok/s").figures
    assert figures == {"decode_tps": 3, "prefill_tps": 5}


@pytest.mark.parametrize("value", ["nan", "inf", "0", "-3", "fast"])
def test_a_last_value_that_is_no_measurement_is_absent(job, value):
    stdout = f"<reply>a</reply> decode 9 tok/s, decode {value} tok/s"
    assert read(job(Generate("Why?")), stdout).figures == {}


@pytest.mark.parametrize("prompt", ["2", "tok", "e", "reply", "<reply>", "HTP", "Paris"])
def test_a_short_prompt_hides_no_figure_and_no_reply(job, prompt):
    reading = read(job(Generate(prompt)), "running on HTP\n<reply>Paris</reply>\ndecode 20 tok/s")
    assert (reading.text, reading.figures) == ("Paris", {"decode_tps": 20})
    assert reading.npu.detail == "running on HTP"
    assert "decode 20 tok/s" in reading.log


def test_a_reply_that_repeats_the_prompt_is_kept(job):
    prompt = "What is the capital of France?"
    assert read(job(Generate(prompt)), f"<reply>{prompt}</reply>").text == prompt


def test_no_match_is_no_result(job):
    assert not read(job(Generate("Why?")), "decode 20 tok/s").finished


def test_with_no_text_pattern_stdout_is_the_reply(job):
    patterns = {"decode_tps": r"decode (\d+)"}
    reading = read(job(Generate("Why?"), patterns=patterns), "decode 999\n", "decode 20")
    assert (reading.text, reading.figures) == ("decode 999", {"decode_tps": 20})


def test_bench_is_a_generation_with_the_rates_that_have_patterns(job):
    one = job(Bench(prompt_tokens=50, max_tokens=7), patterns={"decode_tps": r"decode (\d+)"})
    *_, prompt, limit = command_of(one).argv
    assert (len(prompt.split()), limit) == (50, "7")
    assert COMMAND.bench_rates(one.model.runner) == ("decode_tps",)
    assert list(COMMAND.programs(job(Bench(), patterns={}).model.runner)) == ["generate"]


def test_perplexity_takes_the_proof_of_the_npu_from_generate(job):
    scorer = CommandTemplate(("my_ppl", "{text_file}"), {"perplexity": r"PPL = (\S+)"})
    one = job(Perplexity("a\nb"), commands={"generate": OWN_PROGRAM, "perplexity": scorer})
    command = command_of(one)
    assert command.files[command.argv[1]] == b"a\nb"
    reading = read(one, "running on HTP\nPPL = 12.5")
    assert (reading.finished, reading.figures) == (True, {"perplexity": 12.5})
    assert reading.npu
    assert read(one, "PPL = 12.5").npu is None


def test_a_folder_is_taken_whole(job, tmp_path):
    folder = write(tmp_path / "my model", {"a.bin": "", "sub/b.json": ""})
    assert list(layout_of("command", folder).files) == ["my model/a.bin", "my model/sub/b.json"]
    one = job(Generate("Why?"))
    assert command_of(replace(one, model=replace(one.model, path=folder))).argv[1] == "my model"
    with pytest.raises(ProductFault, match="missing"):
        layout_of("command", tmp_path / "absent")


def test_it_has_no_options(job):
    with pytest.raises(ConfigError, match="no option 'threads'; it has none"):
        job(Generate("Why?"), options={"threads": 4})


def test_an_unknown_kind_gets_the_nearest():
    with pytest.raises(ConfigError, match=r"did you mean 'llama\.cpp'"):
        runtime_for("llamacpp")
