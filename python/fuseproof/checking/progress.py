"""Shows on standard error what a long check is doing."""

import sys
import time
from types import TracebackType

SECONDS_BEFORE_SHOWING = 2
SECONDS_BETWEEN_LOG_LINES = 15


class Progress:
    """A terminal or a notebook gets one line, which is rewritten and at last erased. A log gets a line now and then."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._start = self._last_shown = time.monotonic()
        self._phase = "starting"
        self._width = 0
        self._stream = sys.stderr
        self._rewrites = self._stream.isatty() or type(self._stream).__module__.startswith("ipykernel")

    def __call__(self, phase: str | None, compiled_call: int | None = None) -> None:
        self._phase = phase or self._phase
        now = time.monotonic()
        line = f"fuseproof: {self.title}: {self._phase} ({now - self._start:.0f} s)"
        if self._rewrites and now - self._start >= SECONDS_BEFORE_SHOWING:
            print(f"\r{line:{self._width}}", end="", file=self._stream, flush=True)
            self._width = len(line)
        elif not self._rewrites and now - self._last_shown >= SECONDS_BETWEEN_LOG_LINES:
            print(line, file=self._stream, flush=True)
            self._last_shown = now

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=self._stream, flush=True)
