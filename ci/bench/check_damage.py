#!/usr/bin/env python3
"""Measures how often the check catches a back end that damages one random node of a model's graph, in f32.

A trial counts if some element of some result moves by more than 1e-4 of that result's root mean square. That is
measured by running both, apart from the check. The exit status is 1 if fewer than 98% of those trials are caught.
"""

import argparse
import random
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / folder) for folder in ("python", "ci")]
from bench.torch_models import PRETRAINED, SMALL, workload  # noqa: E402
from fuseproof.checking import compiler  # noqa: E402
from fuseproof.checking.runner import Runner  # noqa: E402
from fuseproof.checking.subject import Subject, calls_of  # noqa: E402
from fuseproof.checking.trial import run_trial  # noqa: E402

LEAST_MOVE = 1e-4
KINDS = ("scale", "offset", "one element", "zeroed element", "zeroed column", "swapped rows", "rounded to f16")


def damaged(tensor: torch.Tensor, kind: str, seed: int) -> torch.Tensor:
    chance = random.Random(seed)
    size, copy = 10 ** chance.uniform(-4, 0), tensor.clone()
    index = tuple(chance.randrange(length) for length in tensor.shape)
    typical = tensor.detach().nan_to_num(0, 0, 0).abs().median()
    if kind == "scale":
        copy *= 1 + size
    elif kind == "offset":
        copy += size * typical
    elif kind == "one element":
        copy[index] += size * typical
    elif kind == "zeroed element":
        copy[index] = 0
    elif kind == "zeroed column":
        copy[(..., *index[-1:])] = 0
    elif kind == "swapped rows":
        copy[index[:-1]] = tensor[tuple(chance.randrange(length) for length in tensor.shape[:-1])]
    else:
        copy.copy_(tensor.half())
    return copy


class Backend:
    """Interprets each graph, so that one compilation serves all trials."""

    def __init__(self) -> None:
        self.nodes: list[torch.fx.Node] = []
        self.damage: tuple[torch.fx.Node, str, int] | None = None

    def __call__(self, graph: torch.fx.GraphModule, inputs: object) -> Callable[..., object]:
        backend = self

        class Interpreter(torch.fx.Interpreter):
            def run_node(self, node: torch.fx.Node) -> object:
                value = super().run_node(node)
                is_hit = backend.damage and backend.damage[0] is node
                return damaged(value, *backend.damage[1:]) if backend.damage and is_hit else value

        for node in graph.graph.nodes:
            value = node.meta.get("example_value")
            if (
                node.op.startswith("call")
                and isinstance(value, torch.Tensor)
                and value.is_floating_point()
                and value.numel()
            ):
                self.nodes.append(node)
        return lambda *args: Interpreter(graph).run(*args)


def floats_of(runner: Runner, function: Callable[..., object]) -> list[torch.Tensor]:
    values = [value.data for seen in runner.record(function) for value in seen.values.values()]
    return [x.double() for x in values if isinstance(x, torch.Tensor) and x.is_floating_point() and x.numel()]


def trials_on(name: str, count: int, chance: random.Random, tally: Counter[str]) -> None:
    work, backend = workload(name, torch.float32, tokens=16), Backend()
    subject = Subject(work.function, calls_of(work.calls), False, {"backend": backend})
    with compiler.compiled_afresh(subject, draws=False) as compiled, torch.set_grad_enabled(name == "adamw"):
        subject.compiled, runner = compiled, Runner(subject)
        right = floats_of(runner, compiled)
        assert run_trial(subject, lambda phase, compiled_call=None: None).verdict == "pass"
        while count:
            backend.damage = chance.choice(backend.nodes), chance.choice(KINDS), chance.getrandbits(32)
            wrong = floats_of(runner, compiled)
            if [x.shape for x in wrong] != [x.shape for x in right]:
                continue
            moves = (
                ((b - a).nan_to_num(1e30).abs().max() / a.square().mean().sqrt())
                for a, b in zip(right, wrong, strict=True)
            )
            if (move := max(float(each.nan_to_num(0)) for each in moves)) > LEAST_MOVE:
                outcome = run_trial(subject, lambda phase, compiled_call=None: None)
                tally[outcome.verdict] += 1
                count -= 1
                if outcome.verdict != "fail":
                    what = f"{backend.damage[0]} {backend.damage[1]}"
                    print(
                        f"{name}: {what} moves a result by {move:.1e}, and is {outcome.verdict} {outcome.reason or ''}",
                        flush=True,
                    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[*SMALL, *PRETRAINED], default=[*SMALL, *PRETRAINED])
    parser.add_argument("--trials", type=int, default=17, help="for each model (default 17)")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    tally: Counter[str] = Counter()
    for name in given.models:
        trials_on(name, given.trials, random.Random(f"{given.seed} {name}"), tally)
        print(f"after {name}: {tally['fail']} of {tally.total()} caught", flush=True)
    return int(tally["fail"] < 0.98 * tally.total())


if __name__ == "__main__":
    sys.exit(main())
