"""`pytest --fuseproof`. pytest loads this module in every run, so it does nothing, and imports little, until asked."""

import argparse
import dataclasses
import os
from pathlib import Path
from typing import Any

import pytest

from fuseproof.watching.start import start_watching
from fuseproof.watching.summary import Entry, Settings, Summary


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a count of at least 1, not '{text}'")
    return int(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fuseproof").addoption
    add("--fuseproof", action="store_true", help="check and prove the first calls of each compiled function")
    add("--fuseproof-no-prove", action="store_true", help="only compare the calls with eager mode")
    add("--fuseproof-calls", type=_positive, default=Settings.calls, metavar="N", help="how many (default 4)")
    add("--fuseproof-reduce", type=Path, metavar="DIR", help="reduce each failure to a script in this folder")
    add("--fuseproof-out", type=Path, metavar="FILE", help="write the summary here as JSON")


class Session:
    def __init__(self, summary: Summary, out: Path | None) -> None:
        self._summary = summary
        self._out = out

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:  # noqa: ANN401
        """A worker of pytest-xdist has ended."""
        self._summary.entries += [Entry(**each) for each in getattr(node, "workeroutput", {}).get("fuseproof", [])]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["fuseproof"] = list(map(dataclasses.asdict, self._summary.merged()))
            return
        if self._out:
            self._out.write_text(self._summary.to_json(), encoding="utf-8")
        if session.exitstatus == pytest.ExitCode.OK and not session.config.option.collectonly:
            statuses = {"fail": pytest.ExitCode.TESTS_FAILED, "unknown": pytest.ExitCode.NO_TESTS_COLLECTED}
            session.exitstatus = statuses.get(self._summary.verdict, pytest.ExitCode.OK)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:  # noqa: ANN401
        colour = {"pass": "green", "fail": "red", "unknown": "yellow"}[self._summary.verdict]
        terminalreporter.section(f"fuseproof: {self._summary.verdict}", **{colour: True})
        terminalreporter.write_line(str(self._summary))


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may already import code that calls `torch.compile`."""
    given = early_config.known_args_namespace
    if given.fuseproof or given.fuseproof_reduce or given.fuseproof_out:
        out, repro_folder = (path and path.absolute() for path in (given.fuseproof_out, given.fuseproof_reduce))
        if out and not out.parent.is_dir():
            raise pytest.UsageError(f"--fuseproof-out: there is no folder {out.parent}")
        summary = start_watching(
            Settings(given.fuseproof_calls, repro_folder, not given.fuseproof_no_prove),
            lambda: os.environ.get("PYTEST_CURRENT_TEST", "").removesuffix(" (call)") or None,
        )
        early_config.pluginmanager.register(Session(summary, out), "fuseproof-session")
