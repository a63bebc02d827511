"""Names the cause of a failure from a log and an exit status."""

from pytest_npu.checks.diagnosis.verdict import Diagnosis, diagnose, diagnose_file

__all__ = ["Diagnosis", "diagnose", "diagnose_file"]
