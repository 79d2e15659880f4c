"""Watches the calls as the user wrote them, before PyTorch takes them apart."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from fuseproof import UnsupportedError
from fuseproof.exporting import blame, rules
from fuseproof.exporting.branches import trace_cond
from fuseproof.exporting.objects import tensors_in
from fuseproof.exporting.statements import Name
from fuseproof.exporting.tracer import Tracer
from fuseproof.exporting.training import TrainingState
from fuseproof.exporting.values import Values
from fuseproof.storages import storage_id

# These hand a tensor's values to code outside PyTorch, and are not dispatched.
LEAVES_PYTORCH = {"tolist", "numpy", "__array__", "__dlpack__"}


def matmul(values: Values, result: torch.Tensor, input: torch.Tensor, other: torch.Tensor) -> Name | None:
    # Autocast converts the operands on the way.
    if not input.dtype == other.dtype == result.dtype:
        return None
    rules.require_few_products(input, result)
    return values.writer.add("matmul", values.of(input), values.of(other))


def rms_norm(
    values: Values,
    result: torch.Tensor,
    input: torch.Tensor,
    normalized_shape: list[int],
    weight: torch.Tensor | None = None,
    eps: float | None = None,
) -> Name | None:
    if any(tensor.dtype != result.dtype for tensor in tensors_in((input, weight))):
        return None
    scale = None if weight is None else values.of(weight)
    return values.writer.add("rms_norm", values.of(input), normalized_shape, scale, eps)


def whole(op: str, *params: str) -> Callable[..., Name | None]:
    """For a call whose arguments, in the order of `params`, are those of our operator."""

    def say(values: Values, result: torch.Tensor, *args: object, **kwargs: object) -> Name | None:
        named = dict(zip(params, args, strict=False)) | kwargs
        if any(x.dtype not in (result.dtype, torch.bool) or not x.numel() for x in tensors_in(named)):
            return None
        given = {key: values.of(arg) if isinstance(arg, torch.Tensor) else arg for key, arg in named.items()}
        return values.writer.add(op, wish="", **{key: arg for key, arg in given.items() if arg is not None})

    return say


def reshape(values: Values, result: torch.Tensor, input: torch.Tensor, *_: object, **__: object) -> Name | None:
    # Ours copies just when PyTorch's does, but only if the strides are the same.
    if not values.has_its_strides(input):
        return None
    return values.writer.add("reshape", values.of(input), list(result.shape))


def contiguous(values: Values, result: torch.Tensor, input: torch.Tensor, **_: object) -> Name | None:
    if not values.has_its_strides(input) or input.is_contiguous() or not result.is_contiguous():
        return None
    return values.writer.add("contiguous", values.of(input))


# PyTorch dispatches each of these as several operators. A compiler's patterns match those only if it takes the call
# apart itself, so the case says the call. Each function gives None where the language's operator would differ.
KEPT_WHOLE: dict[object, Callable[..., Name | None]] = {
    **dict.fromkeys((torch.matmul, torch.linalg.matmul, torch.Tensor.matmul, torch.Tensor.__matmul__), matmul),
    **dict.fromkeys((torch.rms_norm, F.rms_norm), rms_norm),
    **dict.fromkeys((torch.reshape, torch.Tensor.reshape, torch.flatten, torch.Tensor.flatten), reshape),
    torch.Tensor.contiguous: contiguous,
    F.scaled_dot_product_attention: whole(
        "scaled_dot_product_attention", "query", "key", "value", "attn_mask", "dropout_p", "is_causal"
    ),
    F.group_norm: whole("group_norm", "input", "num_groups"),
    F.batch_norm: whole("batch_norm", "input", "running_mean", "running_var"),
}


class CallWatcher(TorchFunctionMode):
    def __init__(self, tracer: Tracer, training: TrainingState, is_in_an_operator: bool = False) -> None:
        super().__init__()
        self._tracer = tracer
        self._training = training
        self._is_in_an_operator = is_in_an_operator

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        self._training.see(func, tensors_in((args, kwargs)))
        if (name := getattr(func, "__name__", "")) in LEAVES_PYTORCH:
            self._leave(name)
        if func is torch.ops.higher_order.cond:
            return trace_cond(self._tracer, self, *args)
        # The parts of a call that is kept whole are dropped, and in training a batch norm writes its statistics.
        if func in KEPT_WHOLE and "out" not in kwargs and not kwargs.get("training"):
            return self._keep_whole(func, args, kwargs)
        return func(*args, **kwargs)

    def _leave(self, name: str) -> None:
        if self._is_in_an_operator:
            with self._tracer.blaming(f"{name}()"):
                raise UnsupportedError("the body of a custom operator can hold only PyTorch's operators")
        blame.warn(
            "takes a tensor's values out of PyTorch. The case holds as a constant what is made of them, and lacks what "
            "is written to them there"
        )

    def _keep_whole(self, func: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        # The parts are recorded too, since a backward pass may use them.
        with self._tracer.writer.self_contained():
            result = func(*args, **kwargs)
        values, operands = self._tracer.values, tensors_in((args, kwargs))
        with _disable_current_modes(), self._tracer.blaming(func.__name__):
            # Under `vmap` and the like these are wrappers, which the tracer never sees.
            if not isinstance(result, torch.Tensor) or not all(map(values.knows, [result, *operands])):
                return result
            is_fresh = storage_id(result) not in map(storage_id, operands)
            if is_fresh and (name := KEPT_WHOLE[func](values, result, *args, **kwargs)):
                values.bind_fresh(result, name)
        return result
