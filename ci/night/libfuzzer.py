"""Runs each libFuzzer target on the corpus that earlier nights left, and then prunes that corpus."""

import configparser
import re
import shlex
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from night.context import CORES, ROOT, Night, binary, last_lines
from night.results import Finding, Result, Table, status_of

FUZZERS = ROOT / "build/fuzzers"
# The pipeline's inputs are the slowest by far.
SHARES = {"pipeline": 1.0, "parser": 0.5, "plan": 0.4, "xla": 0.4, "csv": 0.2}
HEADER = ["target", "inputs run", "a second", "edges", "corpus", "after pruning"]


@dataclass
class Fuzzer:
    target: str
    program: Path
    # It names the folders of the inputs and of the crashes.
    name: str

    def command(self) -> list[str]:
        options = configparser.ConfigParser()
        options.read(ROOT / f"fuzz/libfuzzer/fuzz_{self.target}.options")
        return [str(self.program), *(f"-{key}={value}" for key, value in options["libfuzzer"].items())]


def finding_of(night: Night, target: str, crash: Path, log: str) -> Finding:
    # What follows the last line of progress is the report.
    report = re.split(r"^(?:#\d+\s|INFO: ).*\n", log, flags=re.MULTILINE)[-1].strip().splitlines()
    name = crash.relative_to(night.out)
    planted = f"FUSEPROOF_FLAGS={shlex.quote(shlex.join(night.fault_flags()))} " if night.fault else ""
    finding = Finding(
        f"fuzz_{target}: {crash.name.split('-')[0]}", "\n".join(report[:60]), f"{planted}fuzz_{target} {name}"
    )
    if target == "pipeline":
        finding.program = night.run(binary("release"), "gen", "--bytes", crash).stdout
    else:
        finding.program = crash.read_text(errors="replace")
    if target not in {"pipeline", "parser"} or not finding.program:
        return finding

    # A crash that only a sanitizer sees does not reduce in this build, and stays as it is.
    case = name.with_suffix(".fuse")
    (night.out / case).write_text(finding.program)
    reduction = night.run(binary("release"), "reduce", case, "-o", case, "--reduce-time", "30s", *night.fault_flags())
    if reduction.returncode == 0:
        lines = reduction.stdout.splitlines()
        end = max(i for i, line in enumerate(lines) if not line.startswith("#")) + 1
        finding.program = "\n".join(lines[:end])
        finding.witness = "\n".join(line.removeprefix("# ") for line in lines[end:])
        finding.replay = shlex.join(["fuseproof", "check", str(case), *night.fault_flags()])
    return finding


def prune(night: Night, fuzzer: Fuzzer, corpus: Path, prefix: str) -> None:
    """The old corpus goes only once the new one is whole."""
    pruned = corpus.with_suffix(".pruned")
    shutil.rmtree(pruned, ignore_errors=True)
    pruned.mkdir()
    night.require(*fuzzer.command(), "-merge=1", prefix, pruned, corpus)
    kept = {file.replace(corpus / file.name) for file in list(pruned.iterdir())}
    for file in set(corpus.iterdir()) - kept:
        file.unlink()
    pruned.rmdir()


Outcome = tuple[list[str], list[Finding]]


def fuzz(night: Night, fuzzer: Fuzzer, seconds: float, *flags: str) -> Outcome:
    target, corpus = fuzzer.target, night.corpus / fuzzer.name
    crashes = night.out / "libfuzzer" / fuzzer.name
    crashes.mkdir(parents=True, exist_ok=True)
    prefix = f"-artifact_prefix={crashes}/"
    flags += (f"-seed={night.seed % 2**31}", "-print_final_stats=1", prefix)
    limit = f"-max_total_time={max(round(seconds), 1)}"
    done = night.run(*fuzzer.command(), *flags, limit, corpus, FUSEPROOF_FLAGS=" ".join(night.fault_flags()))
    log = done.stderr
    (crashes / "log.txt").write_text(log)

    findings = []
    if done.returncode != 0:
        written = re.findall(r"Test unit written to (.*)", log)
        findings = [finding_of(night, target, Path(file), log) for file in written[-1:]]
        findings = findings or [
            Finding(f"fuzz_{target} exited {done.returncode}", last_lines(log), shlex.join(done.args))
        ]
    before = len(list(corpus.iterdir()))
    prune(night, fuzzer, corpus, prefix)

    def last(label: str) -> int:
        return int([0, *re.findall(label + r": +(\d+)", log)][-1])

    figures = [last("number_of_executed_units"), last("average_exec_per_sec"), last("cov"), before]
    return [f"fuzz_{target}", *(f"{figure:,}" for figure in [*figures, len(list(corpus.iterdir()))])], findings


def run_sanitized(night: Night, target: str, seconds: float) -> Outcome:
    with zipfile.ZipFile(FUZZERS / f"fuzz_{target}_seed_corpus.zip") as seeds:
        seeds.extractall(night.corpus / target)
    fuzzer = Fuzzer(target, FUZZERS / f"fuzz_{target}", target)
    return fuzz(night, fuzzer, seconds, f"-dict={FUZZERS}/fuzz_{target}.dict")


def result_of(outcomes: list[Outcome]) -> Result:
    rows = [row for row, _ in outcomes]
    findings = [finding for _, found in outcomes for finding in found]
    runs = ", ".join(f"{row[1]} of {row[0]}" for row in rows)
    summary = f"Inputs: {runs}; {len(findings)} findings."
    return Result(
        status_of(findings, all(row[1] != "0" for row in rows)), summary, findings, [Table("Targets", HEADER, rows)]
    )


def run(night: Night, seconds: float) -> Result:
    night.build("build-fuzzers")
    lanes = min(CORES, len(SHARES))
    each = {target: seconds if lanes == len(SHARES) else seconds * SHARES[target] * lanes / 2 for target in SHARES}
    with ThreadPoolExecutor(lanes) as pool:
        return result_of(list(pool.map(lambda target: run_sanitized(night, target, each[target]), SHARES)))


def steered(night: Night, seconds: float) -> Result:
    """Without the sanitizers the pipeline is fast enough to learn from the compiler's coverage."""
    night.build("build", "fuzz_pipeline", PRESET="steered")
    fuzzer = Fuzzer("pipeline", binary("steered", "fuzz_pipeline"), "steered")
    shutil.copytree(ROOT / "corpus/seeds/pipeline", night.corpus / fuzzer.name, dirs_exist_ok=True)
    # A short input decides only which features a program has, so long ones are tried from the start.
    return result_of([fuzz(night, fuzzer, seconds, "-len_control=0", "-entropic_scale_per_exec_time=1")])
