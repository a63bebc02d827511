"""The lines of results.jsonl. All else that we write is a view of them."""

from dataclasses import dataclass, field
from typing import Literal

from pytest_npu.core.case import CaseKey
from pytest_npu.core.causes import Cause
from pytest_npu.core.facts import Health
from pytest_npu.core.finding import Finding
from pytest_npu.core.model import Scalar

Outcome = Literal["passed", "failed", "error", "skipped", "xfailed"]
Role = Literal["subject", "warm-up", "reference", "control"]


@dataclass(frozen=True)
class Problem:
    cause: Cause
    message: str
    evidence: str = ""
    fix: str = ""


@dataclass(frozen=True)
class Invocation:
    """One process on a leased device."""

    role: Role
    model: str
    check: str
    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)  # secrets are masked
    exit_code: int | None = None
    seconds: float = 0.0
    figures: dict[str, float] = field(default_factory=dict)
    prompt: str | None = None
    text: str | None = None
    reasoning: str = ""
    sanity: str | None = None  # a kind of check_text
    npu_evidence: Literal["logged", "inferred"] | None = None
    npu_detail: str = ""
    problem: Problem | None = None
    health_before: Health | None = None
    health_after: Health | None = None
    throttled: bool = False
    memory_trace: tuple[tuple[float, float], ...] = ()  # (seconds, RSS in MiB)
    log: str = ""  # the stem of its raw output files, from the run's folder


@dataclass(frozen=True)
class Attempt:
    key: CaseKey
    number: int
    device: str | None
    invocations: tuple[Invocation, ...] = ()
    fault: Problem | None = None  # the farm fault that ended it


@dataclass(frozen=True)
class Change:
    """One figure against the baseline or the control."""

    figure: str
    old: float
    new: float
    change: float  # new / old - 1
    threshold: float
    regressed: bool
    rule: Literal["D", "F", "tolerance"]
    basis: str = ""  # what was measured, such as "10 old and new pairs"


@dataclass(frozen=True)
class Comparison:
    # `not-comparable` and `no-baseline` had nothing to compare with. `inconclusive` had, and
    # could not finish: a figure is missing, the control is refused, or its pairs were too few.
    status: Literal["ok", "regression", "inconclusive", "not-comparable", "no-baseline"]
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    baseline_text: str | None = None
    baseline_digest: str = ""  # of the accepted figures that it was held against
    changed: tuple[str, ...] = ()  # since the baseline: runner, model, SDK, OS build
    unjudged: tuple[str, ...] = ()  # figures on which no verdict could be reached
    other_unit: bool = False  # this device has no accepted figures, so another's were used

    @property
    def fails(self) -> bool:
        return self.status in ("regression", "inconclusive")


@dataclass(frozen=True)
class BuildResult:
    seconds: float
    peak_memory_mb: float | None
    log: str


@dataclass(frozen=True)
class CaseResult:
    key: CaseKey
    nodeid: str
    outcome: Outcome
    # The case's own checks, apart from its comparison: a slower build is not a wrong one.
    checks_passed: bool
    soc: str  # SM8650, or host
    os: str
    check: str = ""  # generate, bench, perplexity, run, or python
    runtime: str = ""
    backend: str = ""
    workload: str = ""  # a digest of what was asked; figures compare only where it is equal
    device: str | None = None
    product: str = ""  # the device's model name
    os_build: str = ""
    sdk: str = ""
    # By file name: a SHA-256, or "not hashed: SIZE bytes, modified TIME" for a device's own.
    runner_files: dict[str, str] = field(default_factory=dict)
    model_files: dict[str, str] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    samples: dict[str, tuple[float, ...]] = field(default_factory=dict)  # unthrottled repeats
    throttled: bool = False  # some repeat ended throttled
    text: str | None = None
    reference_text: str | None = None
    sanity: str | None = None
    allowed: tuple[str, ...] = ()
    npu_evidence: Literal["logged", "inferred"] | None = None
    pushed_bytes: int = 0
    problem: Problem | None = None
    reason: str = ""  # of a skip or an xfail
    comparison: Comparison | None = None
    findings: tuple[Finding, ...] = ()
    preflight_ignored: bool = False
    build: BuildResult | None = None
    axes: dict[str, Scalar] = field(default_factory=dict)
    overrides: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    attempts: int = 1
    seconds: float = 0.0
    logs: str = ""  # its folder, from the run's folder


@dataclass(frozen=True)
class RunStart:
    id: str  # the name of the run's folder, unique across hosts
    started: str  # ISO 8601, UTC
    build_id: str | None
    version: str  # of pytest-npu
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    cases: tuple[CaseKey, ...]  # every case meant to run


@dataclass(frozen=True)
class RunEnd:
    finished: str
    exit_status: int
    problems: tuple[str, ...] = ()  # why the run is not green, beyond its cases
