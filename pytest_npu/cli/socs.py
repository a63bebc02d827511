"""pytest-npu socs"""

import argparse

from pytest_npu.cli.common import add_json_option, print_json, print_table
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.socs import all_socs, find_soc, parse_arch

EXAMPLE = 'pytest-npu socs "Snapdragon 8 Gen 3"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="*", metavar="NAME", help="a SoC, or an arch such as v73")
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    name = " ".join(args.name)
    if arch := parse_arch(name):
        socs = [soc for soc in all_socs() if soc.arch == arch]
        if not socs:
            raise ConfigError(f"no SoC has the Hexagon arch v{arch}")
    else:
        socs = [find_soc(name)] if name else list(all_socs())
    rows = [
        {
            "soc": soc.part,
            "id": soc.id,
            "name": soc.name,
            "arch": f"v{soc.arch}",
            "soc_model": soc.soc_model,
            "vtcm_mb": soc.vtcm_mb,
            "fp16": soc.fp16,
            "aliases": [*soc.aliases, *soc.other_parts],
            "notes": soc.notes,
        }
        for soc in socs
    ]
    if args.json:
        print_json(rows)
    else:
        print_table(rows, ("soc", "id", "name", "arch", "soc_model", "vtcm_mb", "fp16"))
        if len(socs) == 1 and socs[0].notes:
            print(f"note: {socs[0].notes}")
    return 0
