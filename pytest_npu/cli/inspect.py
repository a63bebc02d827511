"""`pytest-npu inspect`: tells what a file, or each file in a folder, was built for."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rich.table import Table

from pytest_npu.cli.common import add_json_option, console, print_json, project_of
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.units import format_size
from pytest_npu.qnn.sdk import system_libraries
from pytest_npu.qnn.summary import summarise
from pytest_npu.runtimes.sources import HOST_FILES

EXAMPLE = "pytest-npu inspect models/sm8650/hybrid_llama_qnn.pte"

_COLUMNS = ("kind", "size", "machine", "sdk", "soc", "arch", "vtcm_mb", "message")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", type=Path, help="a file, or a folder to list")
    parser.add_argument(
        "--qnn-sdk",
        metavar="DIR",
        type=Path,
        help="where libQnnSystem is; default: the manifest's qnn_sdk, QNN_SDK_ROOT, the qnn extra",
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    path, readers = args.path.expanduser(), system_libraries(_sdks(args))
    if path.is_file():
        summary = summarise(path, readers)
        (print_json if args.json else _print_file)(summary)
        return int(summary["damaged"])
    if not path.is_dir():
        raise ConfigError("there is no such file or folder", str(path))
    files = [Path(one) for one in HOST_FILES.files_below(path)]
    files = [one for one in files if ".git" not in one.relative_to(path).parts]
    with ThreadPoolExecutor(4) as pool:  # most of the time goes to waiting for libQnnSystem
        summaries = list(pool.map(lambda one: summarise(one, readers), files))
    if args.json:
        print_json(summaries)
    else:
        _print_folder(path, summaries)
    # In a folder, data that is no context binary is to be expected.
    return int(any(one["damaged"] and one["kind"] != "unreadable" for one in summaries))


def _sdks(args: argparse.Namespace) -> list[Path]:
    if args.qnn_sdk:
        if not (sdk := args.qnn_sdk.expanduser()).is_dir():
            raise ConfigError("--qnn-sdk names no folder", str(sdk))
        return [sdk]
    manifest = project_of(args).manifest
    return _sdk_named_in(manifest) if manifest.is_file() else []


def _sdk_named_in(manifest: Path) -> list[Path]:
    # The schemas take longer to import than a file takes to inspect.
    from pytest_npu.config.document import validate
    from pytest_npu.config.extends import read_manifest
    from pytest_npu.config.manifest import ManifestFile
    from pytest_npu.config.paths import host_path

    try:
        typed = validate(read_manifest(manifest), ManifestFile).qnn_sdk
        return [host_path(typed)] if typed else []
    except ConfigError:  # a broken manifest is no reason to refuse to look at a file
        return []


def _shown(key: str, value: Any) -> str:
    if value is None:
        return ""
    if key == "size":
        return format_size(value)
    if key == "contexts":
        graphs = sum(len(context["graphs"]) for context in value)
        return (
            f"{len(value)}, with {graphs} graph{'s' * (graphs > 1)}" if graphs else str(len(value))
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)


def _print_file(summary: dict[str, Any]) -> None:
    out = console()
    for key, value in summary.items():
        if key != "damaged" and (text := _shown(key, value)):
            out.print(f"{key:<15} {text}", soft_wrap=True)


def _print_folder(folder: Path, summaries: list[dict[str, Any]]) -> None:
    columns = [key for key in _COLUMNS if any(one.get(key) for one in summaries)]
    table = Table(box=None, pad_edge=False)
    for heading in ("file", *columns):
        table.add_column(heading, overflow="fold")
    for one in summaries:
        name = Path(one["file"]).relative_to(folder).as_posix()
        table.add_row(name, *(_shown(key, one.get(key)) for key in columns))
    out = console()
    out.print(table if summaries else f"{folder} holds no file")
    for fix in dict.fromkeys(filter(None, (one["fix"] for one in summaries))):
        out.print(fix, soft_wrap=True)
