"""What genie-t2t-run prints, and the profile that it writes."""

import re
from typing import Any

from pytest_npu.core.figures import known
from pytest_npu.core.output import RawOutput
from pytest_npu.runtimes.base import NpuEvidence, Reading
from pytest_npu.runtimes.configs import section
from pytest_npu.runtimes.scan import (
    NUMBER,
    QNN_LINE,
    decode,
    join_logs,
    json_value,
    last_number,
    last_stage,
    lift_lines,
    number,
    objects,
    ratio,
)

PROFILE = "profile.json"

_BEGIN, _END, _KPIS = "[BEGIN]:", "[END]", "\n[KPIS]:"
_LOG_LINE = (
    rf'{QNN_LINE}|\[(?:ERROR|WARN|INFO)\] +"|(?:WARNING: |Genie )?Context Size was exceeded'
    r"|Failed to query\.$"
)
_PER_MS = {"us": 1000, "ms": 1, "s": 0.001}
_STAGES = {
    "loading the model": r"Using libGenie|Using create From Binary",
    "reading the prompt": r"\[PROMPT\]:",
    "generating": r"\[BEGIN\]:",
}


def read_generation(prompt: str, raw: RawOutput, *, on_npu: bool) -> Reading:
    prompt = prompt.replace("\r\n", "\n")
    head, echoed, rest = decode(raw.stdout).partition("[PROMPT]:")
    if not echoed:
        head, begin, rest = head.partition(_BEGIN)
        rest, prompt = begin + rest, ""
    # The echo comes first, and may hold the marker too.
    *before, body = rest.split(_BEGIN, prompt.count(_BEGIN) + 1)
    began = len(before) > prompt.count(_BEGIN)
    between = (_BEGIN.join(before) if began else rest).replace(prompt.strip(), "", 1)
    events = _events(raw)
    text, tail = _cut_end(body.removeprefix(" ") if began else "", has_profile=bool(events))
    text, mixed = lift_lines(text, _LOG_LINE)
    marks = f"{echoed}{between}{_BEGIN if began else ''}"
    log = join_logs(head, marks, mixed, tail, decode(raw.stderr), raw.syslog)
    stage = last_stage(log, _STAGES)
    if not began or not (tail or "GenieDialog_query" in events):
        return Reading(log, finished=False, stage=stage)
    npu = None
    if on_npu and (line := re.search(r"Allocated total size = \d+ across \d+ buffers", head)):
        npu = NpuEvidence("logged", line[0])
    elif on_npu:
        npu = NpuEvidence("inferred", "the config's backend is QnnHtp, and the dialog answered")
    figures = _profile_figures(events) if events else _printed_figures(tail)
    return Reading(log, True, text.rstrip("\n"), figures, npu, stage)


def _cut_end(body: str, *, has_profile: bool) -> tuple[str, str]:
    """The reply, and what was printed after it. The end marker may be missing."""
    text, end, after = body.rpartition(_END)
    first_line = after.partition("\n")[0]
    if end and not lift_lines(first_line, _LOG_LINE)[0].strip():
        return text, end + after
    text, kpis, after = body.rpartition(_KPIS)
    return (text, kpis + after) if kpis and not has_profile else (body, "")


def _events(raw: RawOutput) -> dict[str, dict[str, Any]]:
    profile = section(json_value(decode(raw.files.get(PROFILE, b""))))
    return {
        str(event.get("type")): event
        for component in objects(profile.get("components"))
        for event in objects(component.get("events"))
    }


def _profile_figures(events: dict[str, dict[str, Any]]) -> dict[str, float]:
    def value(key: str) -> float | None:
        return number(section(events, "GenieDialog_query", key).get("value"))

    def milliseconds(event: str, key: str) -> float | None:
        time = section(events, event, key)
        return ratio(number(time.get("value")), _PER_MS.get(str(time.get("unit", "us"))))

    return known(
        prompt_tokens=value("num-prompt-tokens"),
        prefill_tps=value("prompt-processing-rate"),
        generated_tokens=value("num-generated-tokens"),
        decode_tps=value("token-generation-rate"),
        ttft_ms=milliseconds("GenieDialog_query", "time-to-first-token"),
        load_ms=milliseconds("GenieDialog_create", "init-time"),
    )


def _printed_figures(tail: str) -> dict[str, float]:
    kpis = tail.rpartition(_KPIS)[2] if _KPIS in tail else ""
    return known(
        load_ms=ratio(last_number(rf"Init Time: {NUMBER} us", kpis), 1000),
        ttft_ms=ratio(last_number(rf"Prompt Processing Time: {NUMBER} us", kpis), 1000),
        prefill_tps=last_number(rf"Prompt Processing Rate ?: {NUMBER}", kpis),
        decode_tps=last_number(rf"Token Generation Rate ?: {NUMBER}", kpis),
    )
