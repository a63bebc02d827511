"""Describes a context binary, by asking libQnnSystem in a child process."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_npu.core.units import KIB, MIB
from pytest_npu.qnn import system_child
from pytest_npu.qnn.facts import Context, Graph, Sdk

HOW_TO_GET_IT = (
    "libQnnSystem reads context binaries, on Linux and Windows: set qnn_sdk (or QNN_SDK_ROOT) to "
    "a whole SDK, or run `pip install 'pytest-npu[qnn]'`."
)
DEADLINE = 20.0
_REFUSALS = (30001, 30010)  # invalid argument, malformed binary


def describe(
    path: Path, stated: Sequence[Context], libraries: Sequence[Path]
) -> tuple[Context, ...]:
    """Add what libQnnSystem says of each context in `path` to what its container has stated."""
    contexts, usable = [], list(libraries)
    broken = "there is no libQnnSystem for this machine"
    for context in stated:
        described = None
        for library in tuple(usable):
            answer, trouble = _ask(library, path, context)
            if "build_id" in answer:
                described = _context(answer, context, trouble)
                break
            if answer.get("error") in _REFUSALS:
                unread = (
                    f"libQnnSystem refuses {'its' if context.offset else 'these'} {context.size} "
                    f"bytes (error {answer['error']}): a truncated or corrupt context binary, or "
                    "none at all"
                )
                described = replace(context, unread=unread, rejected=True)
            else:
                # It would cost its deadline again for each of a hundred contexts.
                usable.remove(library)
                broken = trouble or f"{library} answered with error {answer.get('error')}"
        contexts.append(described or replace(context, unread=broken))
    return tuple(contexts)


def _ask(library: Path, path: Path, span: Context) -> tuple[dict[str, Any], str]:
    """All that the child said, and why it did not finish."""
    words = (system_child.__file__, library.absolute(), path, span.offset, span.size)
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", *map(str, words)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=DEADLINE,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return {}, f"{library} gave no answer in {DEADLINE:g} s"
    answer: dict[str, Any] = {}
    for line in done.stdout.decode(errors="replace").splitlines():
        if line.startswith(system_child.MARK):
            answer |= json.loads(line.removeprefix(system_child.MARK))
    if done.returncode == 0:
        return answer, ""
    said = done.stderr.decode(errors="replace").strip().splitlines()
    return answer, f"{library} failed here: {said[-1] if said else f'status {done.returncode}'}"


def _context(answer: dict[str, Any], stated: Context, trouble: str) -> Context:
    graphs = tuple(
        Graph(one["name"], _mb(one["vtcm"]), one["spill_fill"], one["io_bytes"], one["fp16_io"])
        for one in answer.get("graphs", ())
    )
    return replace(
        stated,
        sdk=Sdk.parse(answer["build_id"]) or stated.sdk,
        soc_model=answer.get("soc_model", stated.soc_model),
        arch=answer.get("arch") or stated.arch,
        vtcm_mb=max(filter(None, (graph.vtcm_mb for graph in graphs)), default=stated.vtcm_mb),
        fp16=any(graph.fp16_io for graph in graphs) or stated.fp16,
        graphs=graphs,
        htp=answer["htp"],
        unread="" if "graphs" in answer else trouble or "its description is in a newer form",
    )


def _mb(vtcm: int) -> int | None:
    """The API is documented in MB, and answers in bytes."""
    return (vtcm if vtcm < KIB else -(-vtcm // MIB)) or None
