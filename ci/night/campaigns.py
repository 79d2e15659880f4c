"""The stages that run campaigns and replay the corpus, in the release build and in the others."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from night.context import CORES, ROOT, Answer, Night, binary, last_lines
from night.results import Finding, Result, Table, status_of, worst_of

# The tests cannot be cut short, and take minutes under the sanitizers.
LEAST_BUDGET_FOR_TESTS = 30 * 60
UNSUPPORTED = 3
# A few generated cases in a hundred are unknown. Many more mean that an oracle has stopped deciding.
MOST_UNKNOWN = 0.2
NVIDIA_DEVICE = Path("/dev/nvidiactl")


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


def held_to_exit_status(result: Result, answer: Answer) -> Result:
    """The command may know of trouble that its counts do not show, such as a full disk."""
    if answer.exit_status != 0 and result.status != "failed":
        result.status = "inconclusive" if answer.exit_status == UNSUPPORTED else "failed"
        result.summary += f" It exited {answer.exit_status}."
        result.log = answer.log
    return result


def result_of(answer: Answer) -> Result:
    campaign = answer.json
    findings = [finding_of(group) for group in campaign["groups"]]
    summary = (
        f"{campaign['cases']:,} cases, {campaign['cases'] / max(campaign['seconds'], 1e-3):,.1f} a second; "
        f"{len(campaign['findings'])} findings, {campaign['unknown']} unknown, "
        f"{campaign['undecided_fraction']:.1%} of elements undecided."
    )
    undecided = campaign["unknown"] + campaign["refused"]
    # The 2 keeps chance from deciding a campaign of a few cases.
    has_checked = undecided < min(campaign["cases"], MOST_UNKNOWN * campaign["cases"] + 2)
    summary += "" if has_checked else " Too few cases got a verdict."
    return held_to_exit_status(Result(status_of(findings, has_checked), summary, findings, tables_of(campaign)), answer)


def fuzz(night: Night, preset: str, target: str, seconds: float, out: str, **environment: str) -> Result:
    limits = ["--time", f"{seconds:.1f}s", "--reduce-time", f"{min(seconds, 120):.1f}s", "--max-findings", 200]
    flags = ["--target", target, "--seed", night.seed, "--out", out, *night.known_flags(), *night.fault_flags()]
    return result_of(night.ask(binary(preset), "fuzz", *limits, *flags, **environment))


def on_target(target: str, night: Night, seconds: float) -> Result:
    probe = night.run(binary("release"), "check", ROOT / "corpus/reported/swap-through-clone.fuse", "--target", target)
    if probe.returncode == UNSUPPORTED:
        # A GPU that is there and cannot be used is no reason to skip.
        is_absent = target == "cuda" and not NVIDIA_DEVICE.exists()
        reason = probe.stderr.rpartition("unsupported: ")[2].strip() or probe.stdout.strip()
        return Result("skipped" if is_absent else "inconclusive", reason)
    result = fuzz(night, "release", target, seconds, target)
    for table in result.tables:
        table.is_folded = target != "sim"
    return result


def of_shards(night: Night, _seconds: float) -> Result:
    filled = [folder for folder in night.shards if any(folder.iterdir())]
    if not filled:
        return Result("inconclusive", "Every shard's folder is empty.")
    result = result_of(night.ask(binary("release"), "merge", *filled, "--out", "shards", *night.known_flags()))
    result.summary = f"{len(filled)} folders: {result.summary} The rate is that of one shard."
    if empty := [folder.name for folder in night.shards if not any(folder.glob("progress-*.json"))]:
        result.status = worst_of(result.status, "inconclusive")
        result.summary += f" There is no campaign in {', '.join(empty)}."
    return result


def replay(preset: str, night: Night, _seconds: float = 0) -> Result:
    flags = night.fault_flags()
    answer = night.ask(binary(preset), "replay", ROOT / "corpus", "--junit", f"corpus-{preset}.xml", *flags)
    counts, findings = answer.json, []
    for case in counts["results"]:
        if case["status"] in ("failed", "invalid", "unknown"):
            file = (ROOT / case["file"]).relative_to(ROOT)
            command = " ".join(["fuseproof replay", str(file), *flags])
            program = (ROOT / file).read_text(errors="replace")
            findings.append(Finding(f"{case['status']}: {file}", case["message"], command, program))
    summary = f"Of {counts['cases']} corpus cases, {len(findings)} failed and {counts['skipped']} were skipped."
    return held_to_exit_status(
        Result(status_of(findings, counts["cases"] > counts["skipped"]), summary, findings), answer
    )


def run_tests(preset: str, night: Night) -> Result:
    flags = ["-j", CORES, "-LE", "all-cases", "--output-on-failure", "--no-tests=error"]
    tests = night.run("ctest", "--test-dir", ROOT / "build" / preset, *flags)
    if tests.returncode != 0:
        return Result("failed", "The tests failed.", log=last_lines(tests.stdout + tests.stderr, 200))
    passed, skipped = (len(re.findall(rf"Test +#\d+: .*{word} ", tests.stdout)) for word in (" Passed", r"\*Skipped"))
    return Result(status_of([], passed > 0), f"Of the tests, {passed} passed and {skipped} were skipped.")


def in_other_build(preset: str, night: Night, seconds: float) -> Result:
    has_tests = night.budget >= LEAST_BUDGET_FOR_TESTS
    night.build("build", "all" if has_tests else "fuseproof", PRESET=preset)
    left_out = Result("skipped", "The tests were left out: they need a budget of 30 minutes.")
    parts = [fuzz(night, preset, "sim", seconds, preset), replay(preset, night)]
    parts.append(run_tests(preset, night) if has_tests else left_out)
    return Result(
        worst_of(*(part.status for part in parts)),
        " ".join(part.summary for part in parts),
        [finding for part in parts for finding in part.findings],
        log="\n".join(part.log for part in parts if part.log),
    )
