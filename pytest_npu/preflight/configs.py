"""Does the chip that a runtime's config names agree with the device, and with the binaries?"""

from collections.abc import Iterator

from pytest_npu.core.causes import Cause
from pytest_npu.core.finding import Finding
from pytest_npu.core.socs import Soc, all_socs
from pytest_npu.preflight.subject import Subject, error_if
from pytest_npu.qnn.socs import name_of_soc_model, socs_numbered
from pytest_npu.runtimes.base import DeclaredChip


def check_declared_chips(subject: Subject) -> Iterator[Finding]:
    layout = subject.bundle.layout
    for chip in layout.declared if layout and subject.on_npu else ():
        file = str(subject.model_files.get(chip.file, chip.file))
        if subject.soc:
            yield from _against_device(chip, file, subject.soc)
        yield from _against_binaries(chip, file, subject)


def _stated(soc_model: int | None, arch: int | None) -> str:
    known = f" ({name_of_soc_model(soc_model)})" if socs_numbered(soc_model) else ""
    parts = [f"soc_model {soc_model}{known}" if soc_model else "", f"v{arch}" if arch else ""]
    return ", ".join(filter(None, parts))


def _against_device(chip: DeclaredChip, file: str, soc: Soc) -> Iterator[Finding]:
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
    # The kernel's ids start far above QNN's numbers, which refuses them.
    kernel_id = unheard_of and any(chip.soc_model in one.linux_soc_ids for one in all_socs())
    if kernel_id:
        message += f"; {chip.soc_model} is the kernel's soc_id, which QNN does not know"
    yield Finding(
        error_if((chip.arch or 0) > soc.arch),
        Cause.SOC_MISMATCH,
        file,
        message,
        f"Use the export for {soc.part}, with soc_model {soc.soc_model} and v{soc.arch}.",
    )


def _against_binaries(chip: DeclaredChip, file: str, subject: Subject) -> Iterator[Finding]:
    for binary, context in subject.contexts:
        if chip.arch and context.arch and chip.arch != context.arch:
            yield Finding(
                "warning",
                Cause.SOC_MISMATCH,
                file,
                f"the config names {_stated(chip.soc_model, chip.arch)}, and {binary} was compiled "
                f"for {_stated(context.soc_model, context.arch)}",
                "Editing the config changes nothing in a binary: compile it again.",
            )
            return
