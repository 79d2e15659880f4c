"""Checks one call of a watched program, and explains a failure. The program goes on whatever happens here."""

import dataclasses
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import torch

from fuseproof import UnsupportedError
from fuseproof.checking import stages
from fuseproof.checking.isolation import why_not_isolated
from fuseproof.checking.progress import Progress
from fuseproof.checking.report import Outcome, Report
from fuseproof.checking.subject import Call, Subject
from fuseproof.verifying.verify import verify_subject


def _judge(subject: Subject, progress: Progress) -> Outcome:
    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1:
        return Outcome("unknown", reason="extra runs on one rank would leave the others waiting")
    try:
        return stages.judge(subject, not why_not_isolated(), progress)
    except Exception as error:
        return Outcome("unknown", reason=f"the check raised {type(error).__name__}: {error}")


def _replay(subject: Subject, earlier: list[Call], progress: Progress) -> Report | None:
    """The stages can be compared only from a fresh compilation, which may need the earlier calls to go wrong."""
    for calls in [subject.calls, *([earlier + subject.calls] if earlier else [])]:
        afresh = dataclasses.replace(subject, calls=calls, compiled=None)
        if (outcome := _judge(afresh, progress)).verdict == "fail":
            report = stages.report_of(afresh, outcome)
            report.first_wrong_stage, report.stages = stages.first_wrong_stage(afresh, outcome.is_isolated, progress)
            return report
    return None


def _reduce(report: Report, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    # Several processes may write to the folder, and none may take the file of another, or of an earlier run.
    descriptor, name = tempfile.mkstemp(".py", re.sub(r"\W", "", report.function) + "_", folder)
    os.close(descriptor)
    try:
        return repr(report.reduce(name)).splitlines()
    except BaseException:
        os.unlink(name)
        raise


def check_call(subject: Subject, earlier: list[Call], repro_folder: Path | None) -> tuple[Report, list[str]]:
    """Also returns the lines for the summary."""
    with Progress(f"checking {subject.name}") as progress:
        report, notes = stages.report_of(subject, _judge(subject, progress)), []
        try:
            if report.verdict == "fail" and (replay := _replay(subject, earlier, progress)) is not None:
                report.first_wrong_stage, report.stages = replay.first_wrong_stage, replay.stages
                notes = _reduce(replay, repro_folder) if repro_folder else []
            elif report.verdict == "fail":
                notes = ["a fresh compilation does not fail, so the program's earlier calls have a part in this"]
        except Exception as error:
            notes = [f"the failure could not be narrowed down: {error}"]
    return report, report.details() + notes


def prove_call(subject: Subject, earlier: list[Call]) -> dict[str, Any]:
    """Inductor keeps nothing of its decisions, so the calls are compiled afresh. Returns a record for the summary."""
    afresh = dataclasses.replace(subject, calls=earlier + subject.calls, compiled=None)
    try:
        # Compiling afresh in the program's own process would make it lose all that it has compiled.
        if reason := why_not_isolated():
            raise UnsupportedError(reason)
        proof = verify_subject(afresh, None, isolate=True)
    except Exception as error:
        return {"verdict": "unknown", "reason": str(error), "text": str(error)}
    return proof.to_dict() | {"text": str(proof.reason) if proof.verdict == "unknown" else "\n".join(proof.details())}
