"""Stands in for `torch.compile`, and checks a call just before the program makes it.

The check runs the program's own compiled function, so it meets whatever the earlier calls left in Dynamo's caches. It
does so in a child process, or else puts everything back, and the program's call then goes ahead as if unwatched.
"""

import contextlib
import copy
import dataclasses
import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils import _pytree as pytree

from fuseproof.checking.ambient import Ambient
from fuseproof.checking.objects import OURS_AND_PYTORCHS, holders_of
from fuseproof.checking.subject import Call, Subject, uncompiled
from fuseproof.checking.tensors import is_plain
from fuseproof.storages import storage_id
from fuseproof.watching.summary import Entry, Settings, Summary

# PyTorch compiles for its own ends, as in `cond`. Only `Module.compile` does so for the user.
FOR_THE_USER = torch.nn.Module.compile.__code__
MOST_BYTES_KEPT = 16 << 20


def _leaves_of(call: Call) -> list[object]:
    return list(
        pytree.tree_leaves([[dict(x) if isinstance(x, Mapping) else x for x in (*call.args, *call.kwargs.values())]])
    )


def _modules_of(function: object) -> list[torch.nn.Module]:
    """Returns the module that this is, or those that it names."""
    owner = getattr(function, "__self__", function)
    named = (
        [owner]
        if isinstance(owner, torch.nn.Module)
        else [x for each in holders_of(owner) for x in each.read().values()]
    )
    return [each for each in named if isinstance(each, torch.nn.Module)]


def _form_of(call: Call, modules: list[torch.nn.Module]) -> tuple[object, ...]:
    """A call of a new form is likely to run a new graph."""
    things = [*modules, *_leaves_of(call)]
    return (
        Ambient.now(),
        *call.kwargs,
        *(x.training for x in things if isinstance(x, torch.nn.Module)),
        *((x.dtype, x.is_nested or x.shape, x.requires_grad) for x in things if isinstance(x, torch.Tensor)),
        *(x for x in things if x is None or isinstance(x, bool)),
    )


def _is_a_plain_call() -> bool:
    """A checkpoint calls its function again in the backward pass, and Dynamo does not compile under a tracer."""
    is_traced = torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack()
    return bool(torch._C._current_graph_task_id() == -1 and not is_traced)


def _kept(call: Call) -> list[Call]:
    """An earlier call is needed only to be made again, and must not keep the program's tensors alive."""
    tensors = [leaf for leaf in _leaves_of(call) if isinstance(leaf, torch.Tensor)]
    if not all(map(is_plain, tensors)) or sum(x.untyped_storage().nbytes() for x in tensors) > MOST_BYTES_KEPT:
        return []
    copies = copy.deepcopy({id(x): x.detach().requires_grad_(x.requires_grad) for x in tensors})
    args, kwargs = pytree.tree_map(
        lambda thing: copies.get(id(thing), thing),
        (call.args, call.kwargs),
        is_leaf=lambda thing: type(thing) not in (tuple, list, dict),
    )
    return [Call(*args, **kwargs)]


class Watched:
    """One result of `torch.compile`."""

    def __init__(
        self, watcher: "Watcher", function: object, compiled: Callable[..., object], options: dict[str, Any]
    ) -> None:
        from fuseproof.checking.source_lines import definition_of

        self._watcher = watcher
        self._subject = Subject(uncompiled(function), [], None, options, compiled)
        self.entry = Entry(self._subject.name, "".join(line.place for line in definition_of(self._subject.code)))
        self._earlier: list[Call] = []
        self._forms: set[tuple[object, ...]] = set()
        self._proved_forms: set[tuple[object, ...]] = set()
        self._modules: list[torch.nn.Module] = []
        self._tries = 0
        self._has_unchecked_graph = False

    def _is_due(self, call: Call) -> bool:
        most = self._watcher.settings.calls
        if self._tries >= 2 * most or self.entry.verdict == "fail" or not _is_a_plain_call():
            return False
        if self._tries < most:
            self._modules = _modules_of(self._subject.function)
            # A lazy module has no weights to compare with until its first call has made them.
            if any(map(torch.nn.parameter.is_lazy, (x for module in self._modules for x in module.parameters()))):
                return False
        form = _form_of(call, self._modules)
        is_due = self._tries < most or form not in self._forms or self._has_unchecked_graph
        self._forms.add(form)
        return is_due

    def _needs_proof(self, call: Call) -> bool:
        """A proof holds for all data, so only a call of another form, or with other strides or sharing, needs one."""
        tensors = [leaf for leaf in _leaves_of(call) if isinstance(leaf, torch.Tensor) and is_plain(leaf)]
        storages = list(map(storage_id, tensors))
        shared = [x.storage_offset() for x in tensors if storages.count(storage_id(x)) > 1]
        form = (*_form_of(call, self._modules), *(x.stride() for x in tensors), *map(storages.index, storages), *shared)
        is_new = form not in self._proved_forms or self._has_unchecked_graph
        self._proved_forms.add(form)
        return is_new and self._watcher.settings.proves and self._subject.backend_name == "inductor"

    def call(self, call: Call) -> object:
        from torch._dynamo.utils import counters

        from fuseproof.checking.trial import BOTH_RAISE
        from fuseproof.watching.one_call import check_call, prove_call

        assert self._subject.compiled is not None
        with self._watcher.lock:
            self.entry.calls += 1
            if is_due := self._is_due(call):
                self._tries += 1
                subject = dataclasses.replace(self._subject, calls=[call], ambient=Ambient.now())
                report, lines = check_call(subject, self._earlier, self._watcher.settings.repro_folder)
                # A test may call the function to see it raise.
                if not (report.reason or "").startswith(BOTH_RAISE):
                    place = {"call": self.entry.calls, "test": self._watcher.test, "text": "\n".join(lines)}
                    self.entry.checks.append(report.to_dict() | place)
                    if self._needs_proof(call):
                        self.entry.proofs.append(place | prove_call(subject, self._earlier))
                self._earlier = self._earlier + _kept(call) if self._tries < self._watcher.settings.calls else []
        graphs = counters["stats"]["unique_graphs"]
        returned = self._subject.compiled(*call.args, **call.kwargs)
        # Dynamo compiled again for a reason that the call's form did not show, so the next call is checked.
        self._has_unchecked_graph = not is_due and counters["stats"]["unique_graphs"] > graphs
        return returned


class Watcher:
    def __init__(self, settings: Settings, summary: Summary, current_test: Callable[[], str | None]) -> None:
        self.settings = settings
        self._summary = summary
        self._current_test = current_test
        self._compile = torch.compile
        self._process = os.getpid()
        # A compiled function that another calls is checked as a part of that one.
        self._thread = threading.local()
        self.lock = threading.Lock()
        self._announcing = contextlib.ExitStack()

    @property
    def test(self) -> str | None:
        return self._current_test()

    def install(self) -> None:
        @functools.wraps(self._compile)
        def compile_and_watch(model: object = None, **options: object) -> object:
            if torch.compiler.is_compiling() or self._is_inside():
                return self._compile(model, **options)
            caller = sys._getframe(1).f_code
            if (caller.co_filename.startswith(OURS_AND_PYTORCHS) and caller is not FOR_THE_USER) or options.get(
                "disable"
            ):
                return self._compile(model, **options)
            return functools.partial(compile_and_watch, **options) if model is None else self._watch(model, options)

        torch.compile = compile_and_watch

    def _is_inside(self) -> bool:
        return getattr(self._thread, "is_inside", False) or os.getpid() != self._process

    def _watch(self, function: object, options: dict[str, Any]) -> object:
        from fuseproof.checking.compiler import announcing_graphs

        self._announcing.enter_context(announcing_graphs())
        kept = {name: dict(value) if isinstance(value, dict) else value for name, value in options.items()}
        compiled = self._compile(function, **options)
        if isinstance(compiled, type):
            return compiled
        # Where the compiler is switched off, a module comes back as it is, and must not be changed.
        is_module = isinstance(compiled, torch.nn.Module)
        if is_module and compiled is function:
            return compiled
        inner = compiled.forward if is_module else compiled
        watched = Watched(self, function, inner, kept)
        self._summary.entries.append(watched.entry)

        @functools.wraps(inner)
        def call(*args: object, **kwargs: object) -> object:
            if torch.compiler.is_compiling() or self._is_inside():
                return inner(*args, **kwargs)
            self._thread.is_inside = True
            try:
                return watched.call(Call(*args, **kwargs))
            finally:
                self._thread.is_inside = False

        # With this, Dynamo takes the wrapper for one of its own, and strips it where it would strip that.
        vars(call).update(_torchdynamo_wrapper_id=id(call))
        if is_module:
            compiled.forward = call
        return compiled if is_module else call
