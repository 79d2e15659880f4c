"""The reference run, which changes no value, and notes what the noisy runs and the report need to know."""

import enum
from dataclasses import dataclass

import torch

from fuseproof.checking.draws import Draws
from fuseproof.checking.modes import EagerMode, Turn
from fuseproof.checking.operators import CREATIONS, KINKS, UNINITIALISED, Operation
from fuseproof.checking.report import SourceLine
from fuseproof.checking.source_lines import users_line
from fuseproof.checking.state import State
from fuseproof.checking.tensors import is_float, is_narrow, is_plain
from fuseproof.storages import storage_id

LINES_SHOWN = 3


class Origin(enum.Flag):
    """What has gone into the values of a storage."""

    CONSTANTS = 0
    DATA = enum.auto()
    ROUNDING = enum.auto()
    NARROW_ROUNDING = enum.auto()


@dataclass
class Decision:
    """An operation whose result jumps, with its operands as the reference had them."""

    operands: list[torch.Tensor]
    # No data go into it, so it is a part of the model, like the buckets of T5's relative positions.
    is_constant: bool


def deciding_operands(operation: Operation) -> list[torch.Tensor]:
    return [tensor for tensor in operation.operands[operation.operator.matches(KINKS) :] if is_float(tensor)]


class Recorder(EagerMode):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.decisions: dict[Turn, Decision] = {}
        self.draws = Draws(state)
        # If this stays false, every result is exact and there is nothing to sample.
        self.is_inexact = False
        self.rounds_to_16_bits = False
        self._origins: dict[int, Origin] = {}
        self._last_lines: dict[int, tuple[SourceLine, ...]] = {}
        self._uses: dict[int, dict[SourceLine, None]] = {}

    def lines_computing(self, tensor: torch.Tensor) -> list[SourceLine]:
        return list(self._last_lines.get(storage_id(tensor), ())) if is_plain(tensor) else []

    def lines_using(self, tensor: torch.Tensor) -> list[SourceLine]:
        return list(self._uses.get(storage_id(tensor), ()))[:LINES_SHOWN] if is_plain(tensor) else []

    def perform(self, operation: Operation, turn: Turn) -> object:
        operands = [] if operation.operator.matches(CREATIONS) else list(map(storage_id, operation.operands))
        origin = Origin.CONSTANTS
        for key in operands:
            origin |= self._origins.get(key, Origin.DATA if key in self.state.storages else Origin.CONSTANTS)
        # A step that works in place overwrites the operand that it decides on.
        before = (
            [x.clone() for x in deciding_operands(operation)]
            if operation.written and (operation.is_step or operation.is_gate)
            else None
        )

        returned, has_drawn = self.draws.run(operation)
        results = operation.results(returned)
        if Origin.ROUNDING in origin and operation.decides(returned, results):
            kept = before or [tensor.clone() for tensor in deciding_operands(operation)]
            self.decisions[turn] = Decision(kept, is_constant=origin == Origin.ROUNDING)
        if has_drawn:
            origin |= Origin.DATA
        if operation.rounds(results):
            origin |= Origin.ROUNDING | (Origin.NARROW_ROUNDING if any(map(is_narrow, results)) else Origin.CONSTANTS)
        self.is_inexact |= Origin.ROUNDING in origin or operation.operator.matches(UNINITIALISED)
        self.rounds_to_16_bits |= Origin.NARROW_ROUNDING in origin
        self._origins.update(dict.fromkeys(map(storage_id, results), origin))
        self._note_line(operands, results)
        return returned

    def _note_line(self, operands: list[int], results: list[torch.Tensor]) -> None:
        line = users_line()
        lines = [each for key in operands for each in self._last_lines.get(key, ()) if each != line]
        last = (*dict.fromkeys(lines), *([line] if line else []))[-LINES_SHOWN:]
        self._last_lines.update(dict.fromkeys(map(storage_id, results), last))
        for key in operands:
            if line and key in self.state.storages:
                self._uses.setdefault(key, {})[line] = None
