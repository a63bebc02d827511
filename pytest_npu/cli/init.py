"""`pytest-npu init`: writes starter files for the build trees, SDKs and models that it is shown."""

import argparse
import os
from pathlib import Path

from pytest_npu.cli.common import console, project_of
from pytest_npu.cli.starter.draft import Draft, make_draft
from pytest_npu.cli.starter.render import SUITE, starter_files
from pytest_npu.config.project import DEVICES, MANIFEST

EXAMPLE = "pytest-npu init ~/llama.cpp/build-android ~/models"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=Path,
        default=[Path()],
        help="a build tree, a QNN SDK, a model, or a folder above them (default: this folder)",
    )


def run(args: argparse.Namespace) -> int:
    root, out = Path.cwd(), console()
    # Not resolve(): a link's own name may be all that tells what a model is.
    paths = [Path(os.path.normpath(root / path.expanduser())) for path in args.paths]
    draft = make_draft(paths, root)
    manifest, devices = _places(args, root)
    texts = starter_files(draft, root, manifest, devices)
    lines = [*_findings(draft), *(f"note: {note}" for note in draft.notes), ""]
    if manifest.exists() and manifest.read_bytes() != texts[manifest].encode():
        # The other files would name models that this manifest may not have.
        lines += [f"{manifest} exists, so nothing was written. To add to it:", "", texts[manifest]]
    else:
        lines += [f"{_write_new(file, text)} {_shown(file, root)}" for file, text in texts.items()]
        socs = ",".join(target.id for target in draft.targets) or "NAME"
        lines += ["", f"Next: pytest --soc {socs} {SUITE}"]
    out.print("\n".join(lines), soft_wrap=True)
    return 0


def _places(args: argparse.Namespace, root: Path) -> tuple[Path, Path]:
    """Here, unless an option says otherwise: a project further up keeps its own files."""
    project = project_of(args)
    inherited = () if project.root == root else (project.root / MANIFEST, project.root / DEVICES)
    manifest = root / MANIFEST if project.manifest in inherited else project.manifest
    own_devices = project.devices and project.devices not in inherited
    return manifest, project.devices if project.devices and own_devices else root / DEVICES


def _findings(draft: Draft) -> list[str]:
    lines = [f"found the QNN SDK in {draft.sdk}"] if draft.sdk else []
    for build in (build for builds in draft.runners.values() for build in builds):
        npu = "with" if build.has_npu else "with no"
        lines.append(f"found {build.kind} for {build.os}, {npu} NPU backend, in {build.folders[0]}")
    for name, model in draft.models.items():
        for export in model.exports:
            chip = "/".join(soc.id for soc in export.socs) or (export.arch and f"v{export.arch}")
            lines.append(f"found the model {name}{f' for {chip}' if chip else ''} in {export.path}")
    return lines


def _write_new(file: Path, text: str) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
    except FileExistsError:
        return "kept "
    return "wrote"


def _shown(file: Path, root: Path) -> Path:
    return file.relative_to(root) if file.is_relative_to(root) else file
