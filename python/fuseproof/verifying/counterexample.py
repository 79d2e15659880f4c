"""Seeks data on which a suspected difference shows, by checking the interpreted code against eager mode."""

import dataclasses

import torch

from fuseproof.checking import compiler
from fuseproof.checking.isolation import Status
from fuseproof.checking.runner import Runner
from fuseproof.checking.subject import Subject
from fuseproof.checking.tensors import is_float
from fuseproof.checking.trial import run_trial
from fuseproof.inductor.interpreter import KernelError
from fuseproof.storages import whole_storage
from fuseproof.verifying.capture import Capture


def _difference(subject: Subject, status: Status) -> str | None:
    with compiler.announcing_graphs(), Capture("", interprets=True).watching():
        outcome = run_trial(subject, status)
    # Any other error may be the interpreter's own.
    real = [
        x
        for x in outcome.differences
        if x.kind in ("value", "gradient", "sharing") or KernelError.__name__ in x.message
    ]
    return real[0].message if real else None


def find_counterexample(subject: Subject, status: Status) -> str | None:
    """The calls' own data may hide a difference, as zeros do, so random floats are tried as well."""
    subject = dataclasses.replace(subject, backward=subject.backward and None)
    if found := _difference(subject, status):
        return f"on the data of these calls, {found}"
    state, generator = Runner(subject).state, torch.Generator().manual_seed(0)
    try:
        for storage in state.storages.values():
            if storage.saved is not None and is_float(storage.tensor) and not storage.is_trained:
                whole_storage(storage.tensor, storage.tensor.dtype).uniform_(-2, 2, generator=generator)
        found = _difference(subject, status)
    finally:
        state.restore(is_thorough=True)
    return found and f"on random data, {found}"
