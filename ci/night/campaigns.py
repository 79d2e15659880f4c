"""The stages that run campaigns and replay the corpus, in the release build and in the others."""

from collections import Counter
from typing import Any

from night.context import CORES, ROOT, Night, binary, last_lines
from night.results import Finding, Result, Table, status_of

# The tests cannot be cut short, and take minutes under the sanitizers.
LEAST_BUDGET_FOR_TESTS = 30 * 60
UNSUPPORTED = 3


def finding_of(group: dict[str, Any]) -> Finding:
    case = group["simplest"]
    lines = [f"{alarm['oracle']}: {alarm['message']}" for alarm in case["alarms"]]
    lines += [f"{key.replace('_', ' ')}: {case[key]}" for key in ("guilty_pass", "note") if case[key]]
    return Finding(group["cause"], "\n".join(lines), case["replay"], case["program"], group["count"], group["known"])


def tables_of(campaign: dict[str, Any]) -> list[Table]:
    tables = []
    for what in ("feature", "recipe", "scheduler"):
        counts = Counter(campaign[f"cases_by_{what}"]).most_common()
        shares = [count / campaign["cases"] for _, count in counts]
        rows = [[name, f"{count:,}", f"{count / campaign['cases']:.1%}"] for name, count in counts]
        tables.append(Table(f"Cases by {what}", [what, "cases", "share"], rows, shares))
    rewrites = [[name, f"{count:,}"] for name, count in Counter(campaign["rewrites"]).most_common()]
    unknown = [[f"fuseproof gen --seed {case['seed']}", case["reason"]] for case in campaign["unknown_cases"][:20]]
    return [*tables, Table("Rewrites made", ["pass", "rewrites"], rewrites), Table("Unknown", ["case", "why"], unknown)]


def result_of(campaign: dict[str, Any]) -> Result:
    findings = [finding_of(group) for group in campaign["groups"]]
    summary = (
        f"{campaign['cases']:,} cases, {campaign['cases'] / max(campaign['seconds'], 1e-3):,.1f} a second; "
        f"{len(campaign['findings'])} findings, {campaign['unknown']} unknown, "
        f"{campaign['undecided_fraction']:.1%} of elements undecided."
    )
    return Result(status_of(findings, campaign["cases"] > 0), summary, findings, tables_of(campaign))


def fuzz(night: Night, preset: str, target: str, seconds: float, out: str, **environment: str) -> Result:
    limits = ["--time", f"{seconds:.1f}s", "--reduce-time", f"{min(seconds, 120):.1f}s", "--max-findings", 200]
    flags = ["--target", target, "--seed", night.seed, "--out", out, *night.known_flags(), *night.fault_flags()]
    return result_of(night.ask(binary(preset), "fuzz", *limits, *flags, **environment))


def on_target(target: str, night: Night, seconds: float) -> Result:
    probe = night.run(binary("release"), "check", ROOT / "corpus/reported/swap-through-clone.fuse", "--target", target)
    if probe.returncode == UNSUPPORTED:
        return Result("skipped", probe.stderr.rpartition("unsupported: ")[2].strip())
    result = fuzz(night, "release", target, seconds, target)
    for table in result.tables:
        table.is_folded = target != "sim"
    return result


def of_shards(night: Night, _seconds: float) -> Result:
    result = result_of(night.ask(binary("release"), "merge", *night.shards, "--out", "shards", *night.known_flags()))
    result.summary = f"{len(night.shards)} folders: {result.summary} The rate is that of one shard."
    return result


def replay(preset: str, night: Night, _seconds: float = 0) -> Result:
    flags = night.fault_flags()
    answer = night.ask(binary(preset), "replay", ROOT / "corpus", "--junit", f"corpus-{preset}.xml", *flags)
    findings = []
    for case in answer["results"]:
        if case["status"] in ("failed", "invalid", "unknown"):
            file = (ROOT / case["file"]).relative_to(ROOT)
            command = " ".join(["fuseproof replay", str(file), *flags])
            program = (ROOT / file).read_text(errors="replace")
            findings.append(Finding(f"{case['status']}: {file}", case["message"], command, program))
    summary = f"Of {answer['cases']} corpus cases, {len(findings)} failed and {answer['skipped']} were skipped."
    return Result(status_of(findings), summary, findings)


def in_other_build(preset: str, night: Night, seconds: float) -> Result:
    has_tests = night.budget >= LEAST_BUDGET_FOR_TESTS
    night.build("build", "all" if has_tests else "fuseproof", PRESET=preset)
    corpus = replay(preset, night)
    campaign = fuzz(night, preset, "sim", seconds, preset)
    findings = corpus.findings + campaign.findings
    summary = f"{campaign.summary} {corpus.summary}"
    if not has_tests:
        status = status_of(findings, campaign.status == "passed")
        return Result(status, f"{summary} The tests were left out: they need a budget of 30 minutes.", findings)

    folder = ROOT / "build" / preset
    tests = night.run(
        "ctest", "--test-dir", folder, "-j", CORES, "-LE", "all-cases", "--output-on-failure", "--progress"
    )
    have_passed = tests.returncode == 0
    return Result(
        status_of(findings, have_passed and campaign.status == "passed"),
        f"{summary} The tests {'passed' if have_passed else 'failed'}.",
        findings,
        log="" if have_passed else last_lines(tests.stdout + tests.stderr, 200),
    )
