"""Does a runtime's config agree with the device, and with the binaries?"""

import re
from collections.abc import Iterator

from pytest_npu.core.causes import Cause
from pytest_npu.core.finding import Finding
from pytest_npu.core.socs import Soc, all_socs
from pytest_npu.preflight.subject import Subject, error_if
from pytest_npu.qnn.socs import name_of_soc_model, socs_numbered
from pytest_npu.runtimes.base import DeclaredChip

_GRAPH_LENGTH = re.compile(r"ar\d+_cl(\d+)")  # prompt_ar128_cl4096_1_of_3
_GRAPH_PART = re.compile(r"(\d{1,3})_of_(\d{1,3})$")


def check_declared_chips(subject: Subject) -> Iterator[Finding]:
    layout = subject.bundle.layout
    for chip in layout.declared if layout and subject.on_npu else ():
        if subject.soc:
            yield from _against_device(chip, subject, subject.soc)
        yield from _against_binaries(chip, subject)


def check_genie_graphs(subject: Subject) -> Iterator[Finding]:
    """Against the names that Qualcomm's exporter gives graphs: a habit, so only warnings."""
    layout = subject.bundle.layout
    names = [graph.name for _, context in subject.contexts for graph in context.graphs]
    if not (layout and names and subject.bundle.runner.kind == "genie"):
        return
    file = subject.contexts[0][0]
    lengths = [int(match[1]) for match in map(_GRAPH_LENGTH.search, names) if match]
    if lengths and layout.context and layout.context > max(lengths):
        yield Finding(
            "warning",
            Cause.CONTEXT_OVERFLOW,
            file,
            f"the config has a context size of {layout.context}, and the graphs were compiled "
            f"for {max(lengths)}",
            f"Set dialog.context.size to {max(lengths)}.",
        )
    parts = {(int(match[1]), int(match[2])) for match in map(_GRAPH_PART.search, names) if match}
    absent = {(n, count) for _, count in parts for n in range(1, count + 1)} - parts
    if absent and not any(facts.kind != "context_binary" for facts in subject.compiled):
        message = "ctx-bins in the config has no part {} of {} of the model".format(*min(absent))
        yield Finding("warning", Cause.MODEL_FILE, file, message, "List every part in ctx-bins.")


def _stated(soc_model: int | None, arch: int | None) -> str:
    known = f" ({name_of_soc_model(soc_model)})" if socs_numbered(soc_model) else ""
    parts = [f"soc_model {soc_model}{known}" if soc_model else "", f"v{arch}" if arch else ""]
    return ", ".join(filter(None, parts))


def _against_device(chip: DeclaredChip, subject: Subject, soc: Soc) -> Iterator[Finding]:
    named = socs_numbered(chip.soc_model)
    # Configs for a SoC of the same arch are handed out for others, and they load.
    other_arch = chip.arch not in (None, soc.arch) or any(one.arch != soc.arch for one in named)
    unheard_of = bool(chip.soc_model) and not named
    if not (other_arch or unheard_of):
        return
    message = (
        f"the config names {_stated(chip.soc_model, chip.arch)}, and {soc} is "
        f"soc_model {soc.soc_model}, v{soc.arch}"
    )
    if unheard_of and any(chip.soc_model in one.linux_soc_ids for one in all_socs()):
        message += f"; {chip.soc_model} is the kernel's soc_id, which QNN does not know"
    # A device ignores these settings. They count as the exporter's word on the binaries, and only
    # where the binaries cannot speak for themselves.
    only_evidence = not any(context.arch for _, context in subject.contexts)
    yield Finding(
        error_if(only_evidence and (chip.arch or 0) > soc.arch),
        Cause.SOC_MISMATCH,
        chip.file,
        message,
        f"Use the export for {soc.part}, with soc_model {soc.soc_model} and v{soc.arch}.",
    )


def _against_binaries(chip: DeclaredChip, subject: Subject) -> Iterator[Finding]:
    for binary, context in subject.contexts:
        if chip.arch and context.arch and chip.arch != context.arch:
            yield Finding(
                "warning",
                Cause.SOC_MISMATCH,
                chip.file,
                f"the config names {_stated(chip.soc_model, chip.arch)}, and {binary} was compiled "
                f"for {_stated(context.soc_model, context.arch)}",
                "Editing the config changes nothing in a binary: compile it again.",
            )
            return
