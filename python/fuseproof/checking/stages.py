"""Checks a function, and if it is wrong finds the first stage of the compiler at which it is."""

import contextlib
import dataclasses
import math

import torch

from fuseproof.checking import compiler
from fuseproof.checking.autograd_threads import AutogradRefusesError, settle_without_threads
from fuseproof.checking.isolation import Death, Status, isolated, why_not_isolated
from fuseproof.checking.progress import Progress
from fuseproof.checking.report import Difference, Outcome, Report
from fuseproof.checking.source_lines import definition_of
from fuseproof.checking.subject import Subject
from fuseproof.checking.trial import run_trial

STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "inductor": "Inductor"}


def _judge_in_a_child(subject: Subject, status: Status, seconds: float) -> Outcome:
    outcome = isolated(lambda inner: run_trial(subject, inner), status, seconds)
    if not isinstance(outcome, Death):
        return outcome
    if outcome.is_crash and outcome.compiled_call:
        message = f"the process that ran the compiled code {outcome.cause}"
        return Outcome("fail", differences=[Difference(outcome.compiled_call, "crash", "", message, [])])
    return Outcome("unknown", reason=f"the process that ran the function {outcome.cause}")


def judge(subject: Subject, isolate: bool, status: Status, seconds: float = math.inf) -> Outcome:
    if isolate:
        settle_without_threads()
        with contextlib.suppress(AutogradRefusesError):
            return dataclasses.replace(_judge_in_a_child(subject, status, seconds), is_isolated=True)
    return run_trial(subject, status)


def stages_of(subject: Subject) -> dict[str, Subject]:
    """Returns the same check for each stage, from the first to the back end that was asked for."""
    backend = subject.options.get("backend") or "inductor"
    known = list(STAGES)
    earlier = known[: known.index(backend)] if backend in known else known[:1]
    shared = {name: value for name, value in subject.options.items() if name not in ("mode", "options")}
    stages = {STAGES[name]: dataclasses.replace(subject, options=shared | {"backend": name}) for name in earlier}
    return stages | {STAGES[backend] if backend in known else subject.backend_name: subject}


def first_wrong_stage(subject: Subject, isolate: bool, progress: Progress) -> tuple[str, dict[str, str]]:
    """The last stage is known to fail. Also returns the verdict of each stage that was tried."""
    *earlier, (last, _) = stages_of(subject).items()
    verdicts = {}
    for name, stage in earlier:
        progress.title = f"{subject.name} is wrong; trying {name}"
        verdicts[name] = judge(stage, isolate, progress).verdict
        if verdicts[name] == "fail":
            return name, verdicts | {last: "fail"}
    return last, verdicts | {last: "fail"}


def report_of(subject: Subject, outcome: Outcome) -> Report:
    for difference in outcome.differences:
        difference.lines = difference.lines or definition_of(subject.code)
    options = {name: repr(value) for name, value in subject.options.items() if name != "backend"}
    return Report(
        **vars(outcome),
        function=subject.name,
        calls=len(subject.calls),
        torch_version=str(torch.__version__),
        backend=subject.backend_name,
        options=options,
        _subject=subject,
    )


def check_subject(subject: Subject, isolate: bool) -> Report:
    # A misspelt option is the caller's mistake, and is raised here.
    compiler.compile_function(subject)
    isolate = isolate and not why_not_isolated()
    with Progress(f"checking {subject.name}") as progress:
        if isolate:
            settle_without_threads()
            compiler.warm_up("inductor" if subject.backend_name == "inductor" else "aot_eager")
        report = report_of(subject, judge(subject, isolate, progress))
        if report.verdict == "fail":
            report.first_wrong_stage, report.stages = first_wrong_stage(subject, isolate, progress)
    return report
