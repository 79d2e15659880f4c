"""Writes the results as one page that needs no other file, and as a Markdown summary."""

import re
from pathlib import Path

import jinja2

from night.results import Finding, Result, worst_of


def fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.rstrip()}\n{fence}"


def as_markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$!#])", r"\\\1", " ".join(text.split()))


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def by_cause(results: dict[str, Result]) -> list[tuple[Finding, dict[str, int]]]:
    """One bug shows in every campaign. It is told once, by its shortest case, with how often each stage met it."""
    shortest: dict[str, Finding] = {}
    counts: dict[str, dict[str, int]] = {}
    for stage, result in results.items():
        for finding in result.findings:
            other = shortest.setdefault(finding.cause, finding)
            if 0 < len(finding.program) < len(other.program):
                shortest[finding.cause] = finding
            by_stage = counts.setdefault(finding.cause, {})
            by_stage[stage] = by_stage.get(stage, 0) + finding.count
    return sorted(
        ((finding, counts[cause]) for cause, finding in shortest.items()),
        key=lambda pair: (pair[0].is_known, -sum(pair[1].values())),
    )


def verdict_of(results: dict[str, Result]) -> str:
    worst = worst_of(*(result.status for result in results.values()))
    return {"not run": "unfinished", "skipped": "inconclusive"}.get(worst, worst)


def write(folder: Path, facts: str, results: dict[str, Result]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(fenced=fenced, text=as_markdown_text, duration=duration)
    for name in ("report.html", "summary.md"):
        page = templates.get_template(name).render(
            facts=facts, results=results, findings=by_cause(results), verdict=verdict_of(results)
        )
        partial = folder / f".{name}"
        partial.write_text(page, encoding="utf-8", errors="replace")
        partial.replace(folder / name)
