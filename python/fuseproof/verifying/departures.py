"""Where the wrapper departs from the final graph, as one more trace.

A plan shows that Inductor's loads and stores agree with each other. This shows that they are the graph's: each write
in place is made, no other is, and each library call and the caller get the views that were lowered for them. The trace
is the final graph's, with an opaque function wherever that is not so. The checker then decides whether it matters.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import torch.fx

from fuseproof.inductor.buffers import Lowering
from fuseproof.verifying.dry import Memory, View
from fuseproof.verifying.operators import OVERLAPS
from fuseproof.verifying.places import GraphFacts, Places
from fuseproof.verifying.tracer import Statement, Trace

LOWERING = "Inductor's lowering, scheduling or wrapper"


@dataclass
class Departures:
    """The keys are positions of statements in the final graph's trace."""

    replaced: dict[int, Statement] = field(default_factory=dict)
    inserted_before: dict[int, list[Statement]] = field(default_factory=lambda: defaultdict(list))

    def garble(self, trace: Trace, positions: range, name: str) -> None:
        for position in positions:
            kind, _, _, lines, reads, writes = trace.statements[position]
            if kind != "copy" or reads != writes:
                self.replaced[position] = ("apply", f"{name} {position}", name, lines, [], writes)

    def garble_result(self, trace: Trace, view: View) -> None:
        name, position = "another view than the graph returns", len(trace.statements)
        self.inserted_before[position].append(("apply", f"{name} {view}", name, (), [], [view]))

    def note_overlap(self, trace: Trace, position: int, overlap: str) -> None:
        kind, function, name, lines, reads, writes = trace.statements[position]
        if (actual := function.partition(OVERLAPS)[0] + overlap) != function:
            self.replaced.setdefault(position, (kind, actual, name, lines, reads, writes))

    def compare_writes(
        self, trace: Trace, facts: GraphFacts, lowering: Lowering, places: Places, memory: Memory
    ) -> None:
        """A node's lowering writes a place, or makes a lowered value stand for another buffer from then on."""
        turns = {node: turn for turn, node in enumerate(facts.spans)}
        # For each place and box: the graph's storages that lie in it, each since the turn of some node.
        guests: dict[object, dict[int, int]] = defaultdict(dict)
        for node, storage in facts.storages.items():
            for host in [*map(places.identity_of, lowering.all_homes[node]), lowering.boxes.get(node)]:
                guests[host].setdefault(storage, turns.get(node, -1))
        written_at = defaultdict(list)
        for place in dict.fromkeys(places.by_name.values()):
            for turn in place.mutations:
                written_at[turn].append(place)

        for node, span in facts.spans.items():
            hosts = [*(place for turn in lowering.turns_of(node) for place in written_at[turn]), *lowering.swaps[node]]
            reached = {storage for host in hosts for storage, since in guests[host].items() if since < turns[node]}
            # A node may also write a copy that it has made itself.
            meant = {storage for storage in facts.written[node] if facts.makers.get(storage, node) is not node}
            if meant - reached:
                self.garble(trace, span, "a write in place that is lost")
            for storage in sorted(reached - meant):
                self._clobber(span.stop, storage, memory, trace.statements[span[-1]][3] if span else ())

    def _clobber(self, position: int, storage: int, memory: Memory, lines: tuple[int, ...]) -> None:
        name, whole = "a write that the graph does not have", (storage, 0, "uint8", 1, (memory.rows[storage][0],), (1,))
        self.inserted_before[position].append(("apply", f"{name} {position} {storage}", name, lines, [], [whole]))

    def applied_to(self, final: Trace) -> list[Trace]:
        if not self.replaced and not self.inserted_before:
            return []
        statements = []
        for position, statement in enumerate(final.statements):
            statements += [*self.inserted_before.get(position, ()), self.replaced.get(position, statement)]
        return [Trace(LOWERING, statements=statements + self.inserted_before.get(len(final.statements), []))]


@dataclass
class Seen:
    """What the planner saw of the views that the wrapper passes on."""

    # For each custom operator that writes: how the tensors that it really gets overlap.
    overlaps: dict[torch.fx.Node, str] = field(default_factory=dict)
    with_other_operands: set[torch.fx.Node] = field(default_factory=set)
    # These are positions among the results.
    computed: set[int] = field(default_factory=set)
    wrong_results: set[int] = field(default_factory=set)
