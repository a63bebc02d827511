"""Every runtime, by the `kind` that a manifest gives its runner."""

from collections.abc import Mapping

from pytest_npu.core.errors import ConfigError, did_you_mean
from pytest_npu.runtimes.base import Runtime
from pytest_npu.runtimes.command import CommandRuntime
from pytest_npu.runtimes.executorch.runtime import ExecuTorch
from pytest_npu.runtimes.genie.runtime import Genie
from pytest_npu.runtimes.llama_cpp.runtime import LlamaCpp
from pytest_npu.runtimes.mnn.runtime import Mnn
from pytest_npu.runtimes.powerserve.runtime import PowerServe

RUNTIMES: Mapping[str, Runtime] = {
    runtime.kind: runtime
    for runtime in (LlamaCpp(), ExecuTorch(), Mnn(), PowerServe(), Genie(), CommandRuntime())
}


def runtime_for(kind: str) -> Runtime:
    if kind not in RUNTIMES:
        raise ConfigError(f"unknown kind of runner {kind!r}{did_you_mean(kind, RUNTIMES)}")
    return RUNTIMES[kind]
