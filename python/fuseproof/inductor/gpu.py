"""Lets Inductor schedule a graph for a GPU on a machine that has none, and without Triton.

Dynamo, AOTAutograd and the joint passes work on the CPU's tensors as usual, so guards and gradients are the real ones.
Each graph is moved to a fake GPU just before Inductor's post-grad passes, lowering, scheduling and code generation.
"""

import contextlib
import ctypes
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import compile_fx, scheduler
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx.node import map_aggregate

from fuseproof.checking.tensors import tensors_in
from fuseproof.inductor.patching import replaced, wrapped

DEVICE = torch.device("cuda", 0)
# These are the numbers of an H100 that Inductor's heuristics read.
H100 = types.SimpleNamespace(
    name="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=132,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    max_threads_per_block=1024,
    warp_size=32,
    total_memory=80 << 30,
    L2_cache_size=50 << 20,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_block=48 << 10,
    gcnArchName="",
)
# Each of these measures the device, or needs its driver.
SETTINGS = {"triton.cudagraphs": False, "max_autotune": False, "max_autotune_gemm": False, "benchmark_fusion": False}
# These are positions in c10's table of device guards.
CUDA, META = 1, 14


DIFFERENCES = (
    "a real GPU gets this schedule, which was made for an H100 without one. It may not, for these reasons:",
    "  the code was traced and differentiated on the CPU, so attention, convolutions and code that asks for the "
    "device took the CPU's way",
    "  shapes were not padded, nothing was autotuned, CUDA graphs were off, and every argument counts as aligned",
    "  constant tensors are copied to the device when they are used",
)


def _allow_fake_gpu_tensors() -> None:
    """Some operators switch to their operand's device first. A build without CUDA gets the guard that does nothing."""
    if torch.cuda.is_available():
        return
    [library] = Path(torch.__file__).parent.glob("lib/libc10.*") or ["libc10.so"]
    guards = (ctypes.c_void_p * (META + 1)).in_dll(
        ctypes.CDLL(str(library)), "_ZN3c104impl26device_guard_impl_registryE"
    )
    guards[CUDA] = guards[META]


def _on_the_gpu(value: object) -> object:
    return DEVICE if isinstance(value, torch.device) and value.type == "cpu" else value


def _move(graph: torch.fx.Graph) -> list[object]:
    """Returns the example values of the nodes that are now on the GPU."""
    examples = []
    for node in list(graph.nodes):
        node.args, node.kwargs = map_aggregate(node.args, _on_the_gpu), map_aggregate(node.kwargs, _on_the_gpu)
        example = node.meta.get("val")
        if node.op == "get_attr" and isinstance(example, FakeTensor):
            users = list(node.users)
            with graph.inserting_before(node.next), example.fake_mode:
                lifted = graph.call_function(torch.ops.aten.lift_fresh_copy.default, (node,))
                moved = graph.call_function(torch.ops.prims.device_put.default, (lifted, DEVICE))
                lifted.meta["val"], moved.meta["val"] = torch.empty_like(example), torch.empty_like(example)
            node.replace_all_uses_with(moved, users.__contains__)
            example = moved.meta["val"]
        examples.append(example)
    return examples


@contextlib.contextmanager
def an_h100() -> Iterator[None]:
    answers = {"get_device_properties": H100, "get_device_capability": (9, 0), "current_device": 0, "_lazy_init": None}
    answers |= {"set_device": None, "is_bf16_supported": True, "get_device_name": H100.name}
    answers |= {"_DeviceGuard": contextlib.nullcontext(), "device": contextlib.nullcontext()}
    with contextlib.ExitStack() as stack:

        def answer(owner: object, name: str, value: object) -> None:
            if name in vars(owner):
                function = lambda *_, **__: value  # noqa: E731
                stack.enter_context(
                    replaced(owner, name, staticmethod(function) if isinstance(owner, type) else function)
                )

        for owner in (torch.cuda, CudaInterface, CudaInterface.Worker):
            for name, value in answers.items():
                answer(owner, name, value)
        answer(CudaInterface, "get_compute_capability", 90)
        answer(compile_fx, "get_cuda_device_context", contextlib.nullcontext())
        answer(compile_fx, "_warn_tf32_disabled", None)
        answer(scheduler, "has_triton", True)
        answer(torch.utils._triton, "triton_hash_with_backend", "")
        yield


def _compile(original: Callable[..., Any], graph: torch.fx.GraphModule, inputs: list[Any], **kwargs: Any) -> object:
    _allow_fake_gpu_tensors()
    examples = [x for x in tensors_in([*inputs, *_move(graph.graph)]) if isinstance(x, FakeTensor) and x.is_cpu]
    graph.recompile()
    try:
        # The stages before this one still have these tensors, and get them back as they were.
        for example in examples:
            example.fake_device = DEVICE
        # A fake tensor that knows its data is really computed with, on the device that is not there.
        with an_h100(), replaced(FakeTensorMode, "may_turn_const", lambda *_: False):
            return original(graph, inputs, **kwargs)
    finally:
        for example in examples:
            example.fake_device = torch.device("cpu")


@contextlib.contextmanager
def pretending() -> Iterator[None]:
    with torch._inductor.config.patch(SETTINGS), wrapped(compile_fx, "_compile_fx_inner", _compile):
        yield
