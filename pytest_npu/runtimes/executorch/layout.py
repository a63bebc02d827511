"""The .pte and the tokenizer, out of all that an export leaves in its folder."""

import re
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from pytest_npu.core.errors import did_you_mean
from pytest_npu.core.model import Model
from pytest_npu.runtimes.base import FileSource, Layout
from pytest_npu.runtimes.chat import ChatOptions, template_beside
from pytest_npu.runtimes.executorch.constants import read_methods
from pytest_npu.runtimes.executorch.families import FAMILIES, family_in
from pytest_npu.runtimes.executorch.tokenizer import HostTokenizer
from pytest_npu.runtimes.files import first_file, model_path, only_file, plain_name, require
from pytest_npu.runtimes.options import read_options

MODES = ("kv", "hybrid", "lookahead")  # by --eval_mode
# Where there is a .bin beside a .model, it was made from it for the runner.
_TOKENIZERS = ("tokenizer.json", "tokenizer.bin", "tokenizer.model")


class ExecuTorchOptions(ChatOptions):
    decoder_model_version: str | None = None
    eval_mode: Annotated[int, Field(ge=0, lt=len(MODES))] | None = None
    tokenizer: str | None = None  # from the folder of the .pte
    shared_buffer: bool = False
    # Lookahead decoding, with the exporter's defaults.
    ngram: PositiveInt = 5
    window: PositiveInt = 8
    gcap: PositiveInt = 8
    logits_scale: PositiveFloat | None = None  # for a .pte that we cannot read it from

    @field_validator("decoder_model_version")
    @classmethod
    def _is_family(cls, typed: str | None) -> str | None:
        if typed is None or typed.lower() in FAMILIES:
            return typed and typed.lower()
        hint = did_you_mean(family_in(PurePath(typed)) or typed, FAMILIES)
        raise ValueError(f"the runner has no {typed!r}{hint or '; it has ' + ', '.join(FAMILIES)}")


def find_layout(model: Model, source: FileSource) -> Layout:
    options, path = read_options(model, ExecuTorchOptions), model_path(model)
    if not source.is_file(path):
        path = only_file(source, path, _pattern(source, path, options))
    folder = path.parent
    named = options.tokenizer and folder / options.tokenizer.replace("\\", "/")
    tokenizer = named or first_file(source, folder, *_TOKENIZERS) or folder / _TOKENIZERS[0]
    require(source, tokenizer, "options.tokenizer" if named else path.name)
    for_host = tokenizer if tokenizer.suffix == ".json" else None
    methods = read_methods(Path(path)) if isinstance(model.path, Path) else {}
    context = methods.get("get_max_context_len") or methods.get("get_max_seq_len")
    files = {plain_name(path): path, plain_name(tokenizer): tokenizer}
    # With an attention sink, a window slides past the compiled length.
    if sink := re.search(r"--attention_sink_rope_path[= ](\S+)", " ".join(model.args)):
        files[sink[1]], context = require(source, folder / sink[1], "`args`"), None
    return Layout(
        files,
        compiled=(plain_name(path),) if model.backend == "npu" else (),
        context=int(context) if context else None,
        settings={
            "family": options.decoder_model_version or family_in(path),
            "eval_mode": _mode(path, methods) if options.eval_mode is None else options.eval_mode,
            "methods": methods,
            "template": template_beside(source, tokenizer.parent),
            "tokenizer": HostTokenizer(
                source, for_host or first_file(source, tokenizer.parent, _TOKENIZERS[0])
            ),
        },
    )


def _pattern(source: FileSource, folder: PurePath, options: ExecuTorchOptions) -> str:
    """The narrowest that matches: encoders and other modes may lie beside the decoder."""
    names = [PurePath(path.name.lower()) for path in source.files_below(folder)]
    mode = "" if options.eval_mode is None else f"{MODES[options.eval_mode]}_"
    narrow = (f"*{mode}llama_qnn.pte", "*llama_qnn.pte")
    return next((each for each in narrow if any(name.match(each) for name in names)), "*.pte")


def _mode(path: PurePath, methods: dict[str, float | None]) -> int:
    if "lookahead_" in path.name:
        return MODES.index("lookahead")
    only_kv = "prefill_forward" not in methods if "kv_forward" in methods else "kv_" in path.name
    return MODES.index("kv" if only_kv else "hybrid")
