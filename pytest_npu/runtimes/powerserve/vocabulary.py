"""The chat template in vocab.gguf, a GGUF file that holds a tokenizer and no weights."""

import struct
from pathlib import PurePath

from pytest_npu.core.units import MIB
from pytest_npu.runtimes.base import FileSource
from pytest_npu.runtimes.chat import Jinja
from pytest_npu.runtimes.files import model_fault, read_start

_MAX_VOCABULARY = 64 * MIB
_UINT32, _STRING, _ARRAY = 4, 8, 9
_ARRAY_HEADER = struct.calcsize("<IQ")


def template_in(source: FileSource, path: PurePath) -> Jinja | None:
    content = read_start(source, path, _MAX_VOCABULARY) or source.read(path)
    start = _value_of(content, "tokenizer.chat_template", _STRING)
    if start is None:
        return None
    try:
        text = _string_at(content, start)[0]
        return Jinja(text, str(path), _eos_token(content) if "eos_token" in text else "")
    except (struct.error, OverflowError):
        raise model_fault(f"{path} is cut short", "Copy or export the model again.") from None


def _value_of(content: bytes, key: str, kind: int) -> int | None:
    entry = struct.pack("<Q", len(key)) + key.encode() + struct.pack("<I", kind)
    found = content.find(entry)
    return found + len(entry) if found >= 0 else None


def _string_at(content: bytes, start: int) -> tuple[str, int]:
    (size,) = struct.unpack_from("<Q", content, start)
    (text,) = struct.unpack_from(f"{size}s", content, start + 8)
    return text.decode(errors="replace"), start + 8 + size


def _eos_token(content: bytes) -> str:
    index = _value_of(content, "tokenizer.ggml.eos_token_id", _UINT32)
    tokens = _value_of(content, "tokenizer.ggml.tokens", _ARRAY)
    if index is None or tokens is None:
        return ""
    token, position = "", tokens + _ARRAY_HEADER
    for _ in range(struct.unpack_from("<I", content, index)[0] + 1):
        token, position = _string_at(content, position)
    return token
