"""What a stage of the nightly job hands to the report."""

from dataclasses import dataclass, field
from typing import Literal

# A stage is inconclusive if it found nothing but did not check what it is for, and skipped if it needs absent hardware.
Status = Literal["passed", "failed", "inconclusive", "skipped", "not run"]


@dataclass
class Finding:
    cause: str
    witness: str
    replay: str
    program: str = ""
    count: int = 1
    is_known: bool = False


@dataclass
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    # One for each row, from 0 to 1. They are drawn as bars.
    shares: list[float] = field(default_factory=list)
    is_folded: bool = False


@dataclass
class Result:
    status: Status
    summary: str
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    log: str = ""
    build_seconds: float = 0
    run_seconds: float = 0


def status_of(findings: list[Finding], has_checked: bool) -> Status:
    if not all(finding.is_known for finding in findings):
        return "failed"
    return "passed" if has_checked else "inconclusive"


def worst_of(*statuses: Status) -> Status:
    order: list[Status] = ["failed", "not run", "inconclusive", "passed", "skipped"]
    return min(statuses, key=order.index)
