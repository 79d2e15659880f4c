"""Writes a plan in the format of docs/plan-format.md, from accesses to named places.

A *place* is one of Inductor's buffers with all of its parts and later versions. Each write makes the next version of
its place, and each read asks for the latest one. So the checker sees a write of any other place that lands on it, and
from the accesses' `order` it sees whether the latest version is the one that the graph meant.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import torch

from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.program import TORCH_DTYPES
from fuseproof.verifying.linear import Guards, Linear, Quotient, Unknown, Variable
from fuseproof.verifying.lines import Lines

NAMES = {getattr(torch, theirs): ours for ours, theirs in TORCH_DTYPES.items()}
# Only the size of an element matters to a plan.
BY_SIZE = {1: "u8", 2: "f16", 4: "f32", 8: "f64"}


def name_of(dtype: torch.dtype) -> str:
    return NAMES.get(dtype) or BY_SIZE[min(dtype.itemsize, 8)]


@dataclass(eq=False)
class Space:
    name: str
    kind: str
    size: int
    places: int = 0


@dataclass(eq=False)
class Place:
    name: str
    space: Space
    # In bytes.
    offset: int
    size: int
    dtype: torch.dtype
    is_given: bool = False
    versions: int = 0
    # The graph writes it in place at these turns of Inductor's operations.
    mutations: list[int] = field(default_factory=list)

    def value(self, version: int) -> str:
        return f"{self.name}@{version}" if version else self.name


@dataclass
class Access:
    place: Place
    dtype: torch.dtype
    position: Linear
    guards: Guards = frozenset()
    loops: list[Variable] = field(default_factory=list)
    # A write that adds, or that the data may send elsewhere, cannot be counted on to fill an element.
    is_uncertain: bool = False
    order: int = -1
    lines: Lines = ()


@dataclass
class Step:
    name: str
    domain: list[Variable] = field(default_factory=list)
    fused_axes: int = 0
    is_scatter: bool = False
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    lines: Lines = ()
    placed_by: str = "buffer reuse"
    overlap_by: str = ""
    remark: str = ""
    is_inexact: bool = False
    # A step of loads has the step that stores what is computed from them.
    feeds: "Step | None" = None

    def may_be_overwritten(self) -> bool:
        """Says whether all that the step stores are first contents, which writes in place may replace unread."""
        stored = self.writes or (self.feeds.writes if self.feeds else [])
        return bool(stored) and all(access.order < 0 and access.place.mutations for access in stored)

    def note(self) -> dict[str, object]:
        readers: dict[str, list[int]] = {}
        for access in self.reads:
            readers.setdefault(access.place.name, []).extend(access.lines)
        fields = ("lines", "placed_by", "overlap_by", "remark")
        is_inexact = self.is_inexact or self.may_be_overwritten()
        return {key: getattr(self, key) for key in fields} | {"readers": readers, "is_inexact": is_inexact}


def _unknowns_in(form: Linear, found: dict[Unknown, None]) -> None:
    """A quotient comes after all that it depends on."""
    for unknown, _ in sorted(form.terms, key=repr) if len(form.terms) > 1 else form.terms:
        if isinstance(unknown, Quotient):
            _unknowns_in(unknown.dividend, found)
        found[unknown] = None


def _access_json(access: Access, domain: list[Variable]) -> dict[str, Any]:
    used: dict[Unknown, None] = {}
    for form in (access.position, *access.guards):
        _unknowns_in(form, used)
    own = [*domain, *access.loops]
    lookups = [x for x in used if isinstance(x, Variable) and x not in own]
    if any(not x.name.startswith("lookup") for x in lookups):
        raise NotUnderstoodError("an index has the variable of a loop that it is not in")
    lookups += [Variable("", 1)] * (access.is_uncertain and not lookups)
    quotients = [x for x in used if isinstance(x, Quotient)]
    everything: list[Unknown] = [*own, *lookups, *quotients]

    def affine(form: Linear) -> dict[str, object]:
        strides = dict(form.terms)
        return {"offset": form.offset, "strides": [strides.get(x, 0) for x in everything]}

    parts = {
        "index": [affine(access.position)],
        "dtype": name_of(access.dtype),
        "loops": [x.extent for x in access.loops],
        "lookups": [{"extent": x.extent, "stride": 0} for x in lookups],
        "quotients": [{"dividend": affine(x.dividend), "divisor": x.divisor} for x in quotients],
        "guards": list(map(affine, access.guards)),
    }
    return {key: part for key, part in parts.items() if part}


class Plan:
    def __init__(self) -> None:
        self.spaces: list[Space] = []
        self.places: list[Place] = []
        self.steps: list[Step] = []
        self._names: set[str] = set()

    def unique(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def add_space(self, name: str, kind: str, size: int) -> Space:
        self.spaces.append(
            Space(f"{name}{'*' * sum(each.name.rstrip('*') == name for each in self.spaces)}", kind, size)
        )
        return self.spaces[-1]

    def add_place(
        self, name: str, space: Space, offset: int, size: int, dtype: torch.dtype, is_given: bool = False
    ) -> Place:
        size = max(min(size, space.size - offset), 0)
        is_whole = size % dtype.itemsize == offset % dtype.itemsize == 0
        self.places.append(Place(self.unique(name), space, offset, size, dtype if is_whole else torch.uint8, is_given))
        space.places += 1
        return self.places[-1]

    def add_step(self, step: Step) -> Step:
        step.name = self.unique(step.name)
        self.steps.append(step)
        return step

    def _step_json(self, step: Step) -> dict[str, object]:
        def with_order(access: Access, version: int) -> dict[str, Any]:
            order = {"order": access.order} if access.place.mutations else {}
            return _access_json(access, step.domain) | order | {"value": access.place.value(version)}

        reads = [with_order(access, access.place.versions) for access in step.reads]
        writes = []
        for access in step.writes:
            access.place.versions += 1
            updated = access.place.value(access.place.versions - 1)
            writes.append(with_order(access, access.place.versions) | {"updates": updated})
        return {
            "kind": "step",
            "name": step.name,
            "domain": [x.extent for x in step.domain],
            "reduced_axes": len(step.domain) * step.is_scatter,
            "fused_axes": step.fused_axes,
            "reads": reads,
            "writes": writes,
        }

    def to_json(self, name: str, kept: list[Place]) -> dict[str, object]:
        """The caller still needs the `kept` places at exit."""
        body = [self._step_json(step) for step in self.steps]
        values = [
            {
                "name": place.value(version),
                "space": place.space.name,
                "offset": place.offset,
                "dtype": name_of(place.dtype),
                "shape": [place.size // min(place.dtype.itemsize, 8)],
                "blank": version == 0 and not place.is_given,
            }
            for place in self.places
            for version in range(place.versions + 1)
        ]
        plan = {
            "format": "fuseproof-plan",
            "version": 1,
            "spaces": [
                {"name": x.name, "kind": "arena" if x.kind == "output" and x.places > 1 else x.kind, "bytes": x.size}
                for x in self.spaces
            ],
            "values": values,
            "at_entry": [place.name for place in self.places if place.is_given],
            "at_exit": [place.value(place.versions) for place in kept],
            "body": body,
        }
        return {"name": name, "plan": json.dumps(plan), "notes": {step.name: step.note() for step in self.steps}}
