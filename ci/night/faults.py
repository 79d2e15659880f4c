"""The fault score, as far as the time goes."""

import time

from bench import fault_score
from night.context import Night, StageError, binary
from night.results import Result, Table

# Enough for the whole benchmark on 2 cores. With less, it gets one seed and one finding of each fault.
SECONDS_FOR_ALL = 240


def run(night: Night, seconds: float) -> Result:
    settings = fault_score.Settings(binary("release"), [1, 2, 3])
    if seconds < SECONDS_FOR_ALL:
        settings.seeds, settings.findings = [1], 1
    try:
        trials = list(fault_score.run_trials(settings, time.monotonic() + seconds))
        planned = len(fault_score.planned(settings))
    except RuntimeError as error:
        raise StageError("The benchmark could not run.", str(error)) from error

    if not trials:
        return Result("inconclusive", "No fault was tried.")
    summary = fault_score.summary_of(trials)
    if len(trials) < planned:
        summary = f"The time was up after {len(trials)} of {planned} trials. {summary}"
    seeds = ", ".join(map(str, settings.seeds))
    caption = f"To the first finding (seeds: {seeds}; findings reduced in each trial: {settings.findings})"
    table = Table(caption, fault_score.HEADER, fault_score.rows_of(trials))
    return Result("passed" if all(trial.is_good() for trial in trials) else "failed", summary, tables=[table])
