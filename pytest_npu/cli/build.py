"""pytest-npu build"""

import argparse

from pytest_npu.artifacts.build_command import BuildOutcome
from pytest_npu.cli.common import add_soc_option
from pytest_npu.cli.context import context_of
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.units import format_size
from pytest_npu.results.failure import labelled
from pytest_npu.session.bundles import Bundles
from pytest_npu.session.plan import check_patterns
from pytest_npu.session.selection import Selection, split_commas

EXAMPLE = "pytest-npu build --soc 8gen3,sa8295 --npu-model 'qwen3*'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_soc_option(parser, "build for this SoC", required=True)
    parser.add_argument("--npu-model", action="append", default=[], metavar="GLOB")


def run(args: argparse.Namespace) -> int:
    selection, globs = Selection.parse(args.soc), split_commas(args.npu_model)
    if selection.archs:
        raise ConfigError("a build is for a SoC, not for an arch: name one, such as 8gen3")
    failed = False
    with context_of(args, selection) as context:
        manifest, bundles = context.manifest, Bundles(context)
        check_patterns(manifest, globs)
        for target in selection.targets:
            names = [name for name in manifest.select(globs) if manifest.runs_on(name, target)]
            models = [m for name in names if (m := manifest.model(name, target)).build]
            if not models:
                print(f"{target.id}: no model has a `build:`")
            for model in models:
                outcome = bundles.build(model, target, context.project.results / "builds")
                print(f"{model.name} for {target.id}: {_told(outcome)}")
                failed |= outcome.fault is not None
    return int(failed)


def _told(outcome: BuildOutcome) -> str:
    if fault := outcome.fault:
        details = labelled({"evidence": fault.evidence, "next": fault.fix})
        return f"{fault.cause}: {fault.message}\n{details}".rstrip()
    if outcome.log is None:
        return "; ".join(outcome.notes) or "up to date"
    return f"built in {outcome.seconds:.0f} s, with a peak of {format_size(outcome.peak_bytes)}"
