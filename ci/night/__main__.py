"""Runs the nightly job's stages within a budget of time, and writes report.html and summary.md.

Builds come on top of the budget. The exit status is 1 if a stage failed or has a finding that is not known, and else 3
if a stage did not check what it is for, or if one that --only names was skipped.
"""

import argparse
import datetime
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from night import array_compilers, campaigns, coverage, faults, libfuzzer, pytorch, report, wheel
from night.context import CORES, ROOT, Night, StageError
from night.results import Result


@dataclass
class Stage:
    weight: float
    run: Callable[[Night, float], Result]


# Coverage comes after libFuzzer, whose corpora it reads.
STAGES = {
    "shards": Stage(0, campaigns.of_shards),
    "corpus": Stage(0, partial(campaigns.replay, "release")),
    "wheel": Stage(0, wheel.run),
    "torch": Stage(0, pytorch.pinned),
    "newest-torch": Stage(0, pytorch.newest),
    "torch-eager": Stage(5, partial(pytorch.campaign, "torch:eager", "torch-eager")),
    "inductor": Stage(30, partial(pytorch.campaign, "torch", "inductor")),
    "xla-proofs": Stage(0, array_compilers.proofs),
    "jax": Stage(15, partial(array_compilers.campaign, "jax")),
    "onnxruntime": Stage(5, partial(array_compilers.campaign, "onnxruntime")),
    "openvino": Stage(3, partial(array_compilers.campaign, "openvino")),
    "faults": Stage(20, faults.run),
    "cuda": Stage(15, partial(campaigns.on_target, "cuda")),
    "libfuzzer": Stage(20, libfuzzer.run),
    "steered": Stage(20, libfuzzer.steered),
    "coverage": Stage(15, coverage.run),
    "sanitize": Stage(7, partial(campaigns.in_other_build, "sanitize")),
    "gcc": Stage(3, partial(campaigns.in_other_build, "gcc")),
    "cuda-host": Stage(10, partial(campaigns.on_target, "cuda-host")),
    "sim": Stage(25, partial(campaigns.on_target, "sim")),
}


def seconds_in(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smh])", text)
    if not match or float(match[1]) == 0:
        raise argparse.ArgumentTypeError(f"expected a time such as 90s, 3m or 6h, not '{text}'")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parse_arguments() -> tuple[Night, list[str], list[str]]:
    """Returns the night, its stages, and those of them that were asked for by name."""
    now = datetime.datetime.now(datetime.timezone.utc)
    parser = argparse.ArgumentParser(prog="ci/nightly", description=__doc__)
    add = parser.add_argument
    add("--time", type=seconds_in, default="2h", help="the budget (default 2h)")
    add("--out", type=absolute, metavar="DIR", help="for the report and the findings (default: under build/nightly)")
    add("--corpus", type=absolute, metavar="DIR", help="what is kept between nights (default build/nightly/corpus)")
    add("--seed", type=int, default=int(f"{now:%Y%m%d}"), help="default: the date")
    add("--known", type=absolute, metavar="FILE", help="causes that do not fail the job, as for `fuseproof fuzz`")
    add("--fault", metavar="NAME", help="plant a fault, to see what a bad night looks like")
    add(
        "--shards",
        type=absolute,
        nargs="+",
        action="extend",
        default=[],
        metavar="DIR",
        help="campaigns of other machines to merge in",
    )
    add(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        choices=STAGES,
        metavar="STAGE",
        help=f"give all the time to some of: {' '.join(STAGES)}",
    )
    given = parser.parse_args()
    for path in [*given.shards, *filter(None, [given.known])]:
        if not path.exists():
            parser.error(f"there is no {path}")
    if "shards" in given.only and not given.shards:
        parser.error("--only shards needs --shards")

    out = given.out or ROOT / "build/nightly" / f"{now:%Y-%m-%d-%H%M%S}"
    corpus = given.corpus or ROOT / "build/nightly/corpus"
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {out}: {error.strerror}")
    chosen = [name for name in STAGES if (given.shards if name == "shards" else name in (given.only or STAGES))]
    return Night(out, corpus, given.seed, given.time, given.known, given.fault, given.shards), chosen, given.only


def facts_of(night: Night) -> str:
    commit = night.run("sh", "-c", 'git -C "$0" describe --always --dirty', ROOT).stdout.strip() or "unknown"
    return (
        f"{datetime.datetime.now(datetime.timezone.utc):%Y-%m-%d %H:%M} UTC, commit {commit}, seed {night.seed}, "
        f"a budget of {report.duration(night.budget)} on {CORES} cores."
        + (f" The fault {night.fault} is planted." if night.fault else "")
    )


def run_stage(night: Night, stage: Stage, seconds: float) -> Result:
    start, night.build_seconds = time.monotonic(), 0
    try:
        night.build("build", "fuseproof", PRESET="release")
        result = stage.run(night, seconds)
    except StageError as error:
        result = Result("failed", str(error), log=error.log)
    except OSError as error:
        result = Result("failed", str(error))
    result.build_seconds = night.build_seconds
    result.run_seconds = time.monotonic() - start - night.build_seconds
    return result


def main() -> int:
    night, chosen, named = parse_arguments()
    facts = facts_of(night)
    results = {name: Result("not run", "") for name in chosen}
    for position, name in enumerate(chosen):
        # A job that is killed leaves a report of the stages that it finished.
        report.write(night.out, facts, results)
        # What a stage leaves of its share, or takes beyond it, is spread over the later ones.
        part = STAGES[name].weight / max(sum(STAGES[later].weight for later in chosen[position:]), 1)
        left = night.budget - sum(result.run_seconds for result in results.values())
        print(f"{name}: ", end="", file=sys.stderr, flush=True)
        results[name] = run_stage(night, STAGES[name], max(left * part, 1))
        if name in named and results[name].status == "skipped":
            results[name].status = "inconclusive"
        print(f"{results[name].status}. {results[name].summary}", file=sys.stderr)
    report.write(night.out, facts, results)
    print(night.out / "report.html")
    return {"passed": 0, "inconclusive": 3}.get(report.verdict_of(results), 1)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The report has the stages that were finished.")
