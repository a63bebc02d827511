import json
import shutil

import pytest

from pytest_npu.core.errors import ConfigError
from pytest_npu.core.model import OnDevice
from pytest_npu.core.requests import Bench, Generate, Perplexity
from tests.lab import standins
from tests.lab.standins.models import REPLY, write
from tests.runtimes.jobs import command_of, editing, layout_of, make_job, read, run, value_of
from tests.runtimes.samples import POWERSERVE_HEAD, POWERSERVE_NPU, POWERSERVE_SPEEDS

QUESTION = Generate("Why?")


@pytest.fixture
def work(tmp_path):
    return standins.model("powerserve", tmp_path)


def test_a_build_without_qnn_gives_no_evidence(standin_job):
    reading = run(standin_job("powerserve", QUESTION, {"cpu_build": 1}))[1]
    assert (reading.text, reading.npu) == (REPLY, None)


def test_the_cpu_needs_no_graph(standin_job):
    job = standin_job("powerserve", QUESTION, backend="cpu")
    assert not any("qnn" in name for name in job.layout.files)
    reading = run(job)[1]
    assert (reading.text, reading.npu) == (REPLY, None)


def test_there_is_no_gpu(work):
    with pytest.raises(ConfigError, match="no GPU backend"):
        layout_of("powerserve", work, backend="gpu")


def test_pushed_libraries_come_before_those_of_a_work_folder_on_the_device(work):
    write(work, {"qnn_libs/libQnnHtp.so": ""})
    for programs, folder in ((["libQnnHtp.so"], "/programs"), ([], str(work / "qnn_libs"))):
        command = command_of(make_job("powerserve", OnDevice(work), QUESTION, programs=programs))
        assert value_of(command, "--lib-folder") == folder
        assert command.env["LD_LIBRARY_PATH"].endswith("/system/lib64:/vendor/lib64")


def test_the_users_settings_stay_but_for_the_sampler(work):
    job = make_job("powerserve", work, Bench(), options={"batch_size": 32})
    hparams = json.loads(command_of(job).files["hparams.json"])
    assert (hparams["n_threads"], hparams["batch_size"]) == (4, 32)
    assert (hparams["sampler"]["top_k"], hparams["sampler"]["ignore_eos"]) == (1, True)


def test_a_draft_model_is_taken_only_when_it_is_used(work):
    shutil.copytree(work / "qwen", work / "draft")
    with editing(work / "workspace.json") as workspace:
        workspace["model_draft"] = "draft"
    assert "draft/model.json" not in layout_of("powerserve", work).files
    assert "draft/qnn/qwen_0.bin" in layout_of("powerserve", work, args=("--use-spec",)).compiled


def test_a_system_prompt_fixed_at_conversion_is_noted(work):
    with editing(work / "qwen/qnn/config.json") as config:
        config["graphs"][0]["kv_size"] = 11
    notes = command_of(make_job("powerserve", work, Generate("Why?", "Be brief."))).notes
    assert "fixed at conversion" in notes[0]


def test_an_echo_that_sentencepiece_has_spaced(work):
    job = make_job("powerserve", work, Generate("<s>[INST] Why? [/INST]", raw=True))
    stdout = f"{POWERSERVE_HEAD}  [INST] Why?  [/INST] Because.{POWERSERVE_SPEEDS}"
    assert read(job, stdout).text == " Because."


def test_an_echo_that_is_not_the_prompt_is_never_taken_for_the_reply(work):
    stdout = f"{POWERSERVE_HEAD}user\nWh?\nassistant\nBecause.{POWERSERVE_SPEEDS}"
    reading = read(make_job("powerserve", work, QUESTION), stdout)
    assert (reading.finished, reading.text) == (False, None)
    assert "printed back" in reading.fault.message


def test_a_build_that_logs_to_logcat(work):
    syslog = f'{POWERSERVE_NPU}prompt      : "Why?"\n{POWERSERVE_HEAD}{POWERSERVE_SPEEDS}'
    stdout = "user\nWhy?\nassistant\nBecause.[end of text]\n"
    reading = read(make_job("powerserve", work, QUESTION), stdout, syslog=syslog)
    assert (reading.text, reading.figures["decode_tps"]) == ("Because.", 20)
    assert reading.npu
    assert "Why?" not in reading.log


@pytest.mark.parametrize("last", ["ppl 7: nan", "ppl 7: inf", "ppl 0: 1"])
def test_only_the_last_batch_gives_perplexity(work, last):
    job = make_job("powerserve", work, Perplexity("x"))
    assert not read(job, f"[INFO ] ppl 3: 12.5\n[INFO ] {last}\n").finished
