"""Preflight of a manifest's model with no device, and with no build run."""

from dataclasses import replace
from pathlib import Path

from pytest_npu.artifacts.bundle import make_bundle
from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import ProductFault
from pytest_npu.core.finding import Finding
from pytest_npu.core.model import Model, OnDevice
from pytest_npu.core.target import Target
from pytest_npu.preflight.check import check


def survey(model: Model, target: Target) -> list[Finding]:
    unbuilt = []
    if model.build and isinstance(model.path, Path) and not model.path.exists():
        fix = f"Run `pytest-npu build --soc {target.id}` first."
        message = "its build has yet to make the model"
        unbuilt.append(Finding("unknown", Cause.UNKNOWN, str(model.path), message, fix))
        # The runner, the libraries and `needs` can still be checked, as for any model not here.
        model = replace(model, path=OnDevice(model.path))
    try:
        bundle = make_bundle(target, model.runner, model)
    except ProductFault as fault:
        file = model.path.path if isinstance(model.path, OnDevice) else model.path
        where = str(file) if fault.cause is Cause.MODEL_FILE else model.runner.where
        return [Finding("error", fault.cause, where, fault.message, fault.fix), *unbuilt]
    # One `unknown` about a path is enough.
    paths = {finding.file for finding in unbuilt}
    return [*(f for f in check(bundle) if f.severity != "unknown" or f.file not in paths), *unbuilt]
