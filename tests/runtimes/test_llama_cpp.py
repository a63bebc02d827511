import json
from dataclasses import replace

import pytest

from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import ConfigError, ProductFault
from pytest_npu.core.requests import Bench, Generate, Perplexity
from pytest_npu.runtimes.registry import runtime_for
from tests.lab.standins.models import write
from tests.runtimes.jobs import command_of, layout_of, read, value_of
from tests.runtimes.samples import LLAMA_PERF, job_for, llama_log

QUESTION = Generate("Why?")


@pytest.fixture
def job(tmp_path):
    return lambda request=QUESTION, **fields: job_for("llama.cpp", tmp_path, request, **fields)


def bench_json(*rows):
    keys = ("n_prompt", "n_gen", "n_depth", "avg_ts")
    return json.dumps([dict(zip(keys, row, strict=True)) for row in rows], indent=2)


@pytest.mark.parametrize(
    ("programs", "chosen"),
    [
        (["llama-cli", "llama-completion"], "llama-completion"),
        (["llama-cli.exe", "llama-completion.exe"], "llama-completion"),
        (["llama-cli"], "llama-cli"),
    ],
)
def test_llama_cli_is_the_last_resort(job, programs, chosen):
    assert command_of(job(programs=programs)).argv[0] == chosen


@pytest.mark.parametrize(
    ("fields", "device", "bench_device"),
    [
        ({}, "HTP0", "HTP0"),
        ({"env": {"GGML_HEXAGON_NDEV": "2"}}, "HTP0,HTP1", "HTP0/HTP1"),
        ({"env": {"GGML_HEXAGON_DEVICES": "HTP0:0,HTP0:1"}}, "HTP0:0,HTP0:1", "HTP0:0/HTP0:1"),
        ({"backend": "gpu"}, "GPUOpenCL", "GPUOpenCL"),
        ({"backend": "gpu", "options": {"device": "Vulkan1"}}, "Vulkan1", "Vulkan1"),
    ],
)
def test_the_device_is_named(job, fields, device, bench_device):
    fields = {"programs": ["llama-completion", "llama-bench", "libggml-opencl.so"], **fields}
    assert value_of(command_of(job(**fields)), "--device") == device
    assert value_of(command_of(job(Perplexity("x"), **fields)), "--device") == device
    assert value_of(command_of(job(Bench(), **fields)), "-dev") == bench_device


def test_the_cpu_is_asked_for_in_words_that_a_hexagon_build_heeds(job):
    assert value_of(command_of(job(backend="cpu")), "--device") == "none"
    bench = command_of(job(Bench(), backend="cpu"))
    assert (value_of(bench, "-ngl"), value_of(bench, "-nopo")) == ("0", "1")


@pytest.mark.parametrize("spelling", ["-ngl", "--n-gpu-layers"])
def test_a_flag_in_args_is_not_given_twice(job, spelling):
    argv = command_of(job(Bench(args=(spelling, "20")))).argv
    assert argv[-2:] == (spelling, "20")
    assert "99" not in argv


def test_args_that_llama_bench_lacks_make_it_a_generation(job):
    command = command_of(job(Bench(), args=("--no-mmap",)))
    assert command.argv[0] == "llama-completion"
    assert {"--no-mmap", "--ignore-eos"} <= set(command.argv)
    assert "timed by generation" in command.notes[0]


def test_the_share_of_weights_counts_the_last_load_only(job):
    dry_run = llama_log(("CPU", 0), ("HTP0", 0), began=False)
    load = llama_log(("CPU_Mapped", 20), ("CPU_REPACK", 5), ("HTP0", 1), ("HTP0-REPACK", 74))
    reading = read(job(), "Because.\n\n", dry_run + load + LLAMA_PERF)
    assert reading.figures["npu_weight_share"] == 0.75
    assert reading.npu.kind == "logged"


def test_a_session_and_offloaded_layers_prove_nothing(job):
    hints = "ggml-hex: new session: HTP0\nload_tensors: offloaded 17/17 layers to GPU\n"
    log = hints + llama_log(("CPU", 20), ("OpenCL", 80), ("HTP0", 0)) + LLAMA_PERF
    assert read(job(), "Because.\n\n", log).npu is None
    assert read(job(backend="gpu"), "Because.\n\n", log).finished


def test_a_gpu_model_that_ran_on_the_cpu_fails(job):
    log = llama_log(("CPU_Mapped", 20), ("CUDA_Host", 5)) + LLAMA_PERF
    assert read(job(backend="gpu"), "Because.\n\n", log).fault.cause is Cause.CPU_FALLBACK


def test_the_debug_log_of_an_older_build_loses_prompt_and_tokens(job):
    prompt = f"secret\ntokens: [ x ]\n{LLAMA_PERF.replace('400', '999')}"
    tokens = "[ 'a':1, '\n':198, 'secret':2 ]\n"  # a line end is a token too
    debug = (
        f"n_ctx: 512, add_bos: 0\nformatted: '{prompt}'\nprompt: \"{prompt}\"\n"
        f"tokens: {tokens}generate: n_ctx = 512\neval: {tokens}error: it broke\n"
    )
    reading = read(job(Generate(prompt)), "Because", llama_log(("CPU", 9), began=False) + debug)
    assert not reading.finished
    assert "secret" not in reading.log
    assert "error: it broke" in reading.log


def test_one_token_has_no_decode_rate(job):
    log = llama_log() + LLAMA_PERF.replace(" 20.00 tokens", " inf tokens")
    assert "decode_tps" not in read(job(), ",\n\n", log).figures


def test_a_model_with_no_template_is_noted(job):
    log = "generate: n_ctx = 512\n" + LLAMA_PERF
    assert "went in raw" in read(job(), "x", log).notes[0]
    assert not read(job(replace(QUESTION, raw=True)), "x", log).notes


def test_the_chat_screen(job):
    screen = "\nLoading model... |\b-\b \b\n\n> Why?\n\n|\b-\b \bBecause.\n\n"
    reading = read(job(), screen + "[ Prompt: 400.0 t/s | Generation: 20.0 t/s ]\n\nExiting...\n")
    assert (reading.text, reading.figures) == ("Because.", {"prefill_tps": 400, "decode_tps": 20})


def test_a_benchmark_reads_prefill_from_empty_and_decode_after_the_prompt(job):
    rows = ((128, 0, 0, 400), (0, 64, 0, 35), (128, 0, 128, 300), (0, 64, 128, 20))
    figures = read(job(Bench()), bench_json(*rows)).figures
    assert (figures["prefill_tps"], figures["decode_tps"], figures["ttft_ms"]) == (400, 20, 320)
    assert not read(job(Bench()), bench_json(*rows, *rows)).finished


def test_perplexity_starts_in_the_middle_of_a_line(job):
    log = "perplexity: 0.7 seconds per pass - ETA Final estimate: PPL = 12.5000 +/- 1.0\n"
    assert read(job(Perplexity("x")), "[1]40.0,", log).figures == {"perplexity": 12.5}
    assert not read(job(Perplexity("x")), "[1]40.0,", log.replace("12.5000", "nan")).finished


def test_a_split_model_needs_each_of_its_files(tmp_path):
    names = [f"m-0000{n}-of-00003.gguf" for n in (1, 2, 3)]
    write(tmp_path, dict.fromkeys(names, "GGUF"))
    assert list(layout_of("llama.cpp", tmp_path).files) == names
    recognised = map(runtime_for("llama.cpp").recognise, sorted(tmp_path.iterdir()))
    assert list(recognised) == [tmp_path / names[0], None, None]
    (tmp_path / names[1]).unlink()
    with pytest.raises(ProductFault, match=names[1]):
        layout_of("llama.cpp", tmp_path / names[0])


def test_a_folder_of_several_models_is_refused(tmp_path):
    write(tmp_path, {"a.gguf": "GGUF", "B.GGUF": "GGUF"})
    with pytest.raises(ProductFault, match=r"several models: B\.GGUF, a\.gguf"):
        layout_of("llama.cpp", tmp_path)


def test_options_are_checked(job):
    assert value_of(command_of(job(options={"threads": " 6 "})), "-t") == "6"
    with pytest.raises(ConfigError, match=r"options\.threads"):
        job(options={"threads": "many"})
    with pytest.raises(ConfigError, match="uses no device"):
        job(backend="cpu", options={"device": "HTP0"})
