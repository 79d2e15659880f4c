"""The lines of the user's source that a capture refers to."""

import functools
import linecache
import os
import re

from fuseproof.checking.source_lines import NOT_THE_USERS
from fuseproof.emit.functions import LINE_MARK

FRAME = re.compile(r'File "(.*)", line (\d+), in ')
# These are positions in a `LineTable`.
Lines = tuple[int, ...]


@functools.lru_cache(maxsize=4096)
def _innermost_users_frame(stack_trace: str) -> tuple[str, int] | None:
    frames = [(file, int(number)) for file, number in FRAME.findall(stack_trace)]
    users = [frame for frame in frames if not frame[0].startswith(NOT_THE_USERS)]
    # A model that is made of PyTorch's own modules has no line of the user's.
    return next(reversed(users or frames), None)


class LineTable:
    def __init__(self) -> None:
        self._positions: dict[tuple[str, int], int] = {}
        self.rows: list[tuple[str, int, str]] = []

    def of(self, stack_trace: str | None) -> Lines:
        """Takes what Dynamo notes on a node."""
        frame = _innermost_users_frame(stack_trace or "")
        if frame is None:
            return ()
        if frame not in self._positions:
            file, number = frame
            text, _, line_of_a_case = linecache.getline(*frame).strip().partition(LINE_MARK)
            self._positions[frame] = len(self.rows)
            number = int(line_of_a_case) if line_of_a_case.isdecimal() else number
            self.rows.append((file.removeprefix(os.getcwd() + os.sep), number, text))
        return (self._positions[frame],)
