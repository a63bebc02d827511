from pytest_npu.core.facts import DeviceFacts
from pytest_npu.core.socs import find_soc
from tests.lab.qnn_headers import ANDROID

PHONE = DeviceFacts(
    "android",
    find_soc("8gen3"),
    machines=("aarch64",),
    loaders=frozenset({ANDROID}),
    libraries=frozenset({"libc.so", "libdl.so", "libcdsprpc.so"}),
)
BOX = DeviceFacts(
    "windows",
    find_soc("xelite"),
    machines=("aarch64", "x86_64"),
    libraries=frozenset({"kernel32.dll"}),
)


def verdicts(findings):
    return [f"{finding.severity} {finding.cause}" for finding in findings]
