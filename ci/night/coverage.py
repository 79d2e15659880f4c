"""Measures which lines of compiler/ fuzzing alone reaches: two campaigns, and what libFuzzer's corpora hold."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from night import campaigns, libfuzzer
from night.context import ROOT, Night, binary
from night.results import Result, Table, status_of, worst_of

# Only a machine with a GPU runs these.
DRIVER_CALLS = {"compiler/runtime/cuda_driver.cpp", "compiler/cuda/nvrtc.cpp"}


@dataclass
class Lines:
    reached: int = 0
    total: int = 0

    def share(self) -> float:
        return self.reached / max(self.total, 1)


def sum_of(parts: list[Lines]) -> Lines:
    return Lines(sum(part.reached for part in parts), sum(part.total for part in parts))


def lines_by_file(night: Night, profiles: Path) -> dict[str, Lines]:
    merged = profiles / "all.profdata"
    night.require("llvm-profdata-19", "merge", "-sparse", "-o", merged, *profiles.glob("*.profraw"))
    objects = [f"-object={binary('coverage', f'fuzz_{target}')}" for target in libfuzzer.SHARES]
    flags = [f"-instr-profile={merged}", f"-compilation-dir={ROOT}/build/coverage", "-summary-only"]
    files = {}
    for file in json.loads(night.require("llvm-cov-19", "export", binary("coverage"), *objects, *flags))["data"][0][
        "files"
    ]:
        path = Path(file["filename"]).resolve()
        if path.is_relative_to(ROOT / "compiler") and (name := str(path.relative_to(ROOT))) not in DRIVER_CALLS:
            files[name] = Lines(file["summary"]["lines"]["covered"], file["summary"]["lines"]["count"])
    return files


def table_of(caption: str, what: str, parts: dict[str, Lines], is_folded: bool) -> Table:
    ordered = sorted(parts.items(), key=lambda part: part[1].share())
    rows = [[name, f"{lines.reached:,} of {lines.total:,}", f"{lines.share():.1%}"] for name, lines in ordered]
    return Table(caption, [what, "lines", "share"], rows, [lines.share() for _, lines in ordered], is_folded)


def run(night: Night, seconds: float) -> Result:
    night.build("install", "llvm-19")
    night.build("build", "fuseproof", "fuseproof_fuzzers", PRESET="coverage")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # With %c the counters live in the file, so those of a worker that is killed are kept.
        counters = str(scratch / "%p%c.profraw")
        runs = [
            campaigns.fuzz(night, "coverage", target, seconds * share, "coverage", LLVM_PROFILE_FILE=counters)
            for target, share in (("sim", 0.5), ("cuda-host", 0.25))
        ]
        by_campaigns = sum_of(list(lines_by_file(night, scratch).values()))
        for target in libfuzzer.SHARES:
            if inputs := sorted((night.corpus / target).glob("*")):
                # Given a folder, libFuzzer stops when it finds that this build gives it no feedback.
                for start in range(0, len(inputs), 1000):
                    fuzzer = binary("coverage", f"fuzz_{target}")
                    night.require(fuzzer, *inputs[start : start + 1000], LLVM_PROFILE_FILE=counters)
        files = lines_by_file(night, scratch)

    total = sum_of(list(files.values()))
    folders = {
        str(parent): sum_of([lines for name, lines in files.items() if Path(name).parent == parent])
        for parent in {Path(name).parent for name in files}
    }
    summary = (
        f"{total.share():.1%} of the {total.total:,} lines of compiler/, driver calls aside; "
        f"{by_campaigns.share():.1%} without libFuzzer's corpora."
    )
    findings = [finding for result in runs for finding in result.findings]
    tables = [table_of("Lines by folder", "folder", folders, False), table_of("Lines by file", "file", files, True)]
    summary += "".join(f" A campaign: {result.summary}" for result in runs if result.status != "passed")
    status = worst_of(status_of(findings, total.reached > 0), *(result.status for result in runs))
    return Result(status, summary, findings, tables, log="\n".join(result.log for result in runs if result.log))
