"""Runs cases on PyTorch."""

import contextlib
import gc
import itertools
import linecache
import logging
import re
import sys
import types
import uuid
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from fuseproof import fallback, installation
from fuseproof.emit.calls import call_source
from fuseproof.emit.functions import Module, prints
from fuseproof.inductor.versions import why_unsupported
from fuseproof.program import TORCH_DTYPES, Case, Json, Storage
from fuseproof.target import SETTINGS, Stage, Target, UsageError

if TYPE_CHECKING:
    from fuseproof.verifying.capture import Capture

OUR_DTYPES = {getattr(torch, theirs): ours for ours, theirs in TORCH_DTYPES.items()}
POISON = 90
# With these words PyTorch declines a valid program.
LIMITS_OF_PYTORCH = "|".join(
    (
        "not implemented for",
        # The language rounds a literal such as 1e10 to f16.
        "without overflow",
        # The language keeps a copy of what a backward pass needs, and follows every write.
        "modified by an inplace operation",
        "is a view and (is being|its base or another view of its base has been) modified inplace",
        "A view was created in no_grad mode and",
        "don't support automatic differentiation",
        "is not differentiable with respect to",
        # A foreach operator under autograd takes only floats.
        "Autograd not support dtype",
    )
)
_module_numbers = itertools.count()


class UnavailableError(Exception):
    pass


class NotCompiledError(Exception):
    pass


def load(source: str, **names: object) -> dict[str, Any]:
    """As a module whose source can be found, which TorchScript needs. Only the last few are kept."""
    name = f"fuseproof_case_{next(_module_numbers) % 4096}"
    module = sys.modules[name] = types.ModuleType(name)
    file = module.__file__ = f"/{name}.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    vars(module).update(torch=torch, F=torch.nn.functional, **names)
    exec(compile(source, file, "exec"), vars(module))
    return vars(module)


def as_bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def new_tensor(storage: Storage, shape: list[int], device: str) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=getattr(torch, TORCH_DTYPES[storage.dtype]), device=device)
    if storage.data:
        as_bytes(tensor.untyped_storage()).copy_(torch.frombuffer(bytearray(storage.data), dtype=torch.uint8))
    return tensor


def hex_of(storage: torch.UntypedStorage) -> str:
    data = bytearray(storage.nbytes())
    if data:
        torch.frombuffer(data, dtype=torch.uint8).copy_(as_bytes(storage))
    return data.hex()


def result_of(returned: object, bases: list[torch.Tensor], output_count: int) -> Json:
    tensors = list(returned) if isinstance(returned, tuple | list) else [] if returned is None else [returned]
    storages = {base.untyped_storage()._cdata: base.untyped_storage() for base in bases}
    described = []
    for tensor in tensors:
        storage = storages.setdefault(tensor.untyped_storage()._cdata, tensor.untyped_storage())
        described.append(
            {
                "storage": list(storages).index(storage._cdata),
                "offset": tensor.storage_offset(),
                "dtype": OUR_DTYPES[tensor.dtype],
                "shape": list(tensor.shape),
                "strides": list(tensor.stride()),
            }
        )
    result = {
        "storages": list(map(hex_of, storages.values())),
        "outputs": described[:output_count],
        "printed": described[output_count:],
    }
    # A later call that returns a cached constant now shows it.
    for storage in storages.values():
        as_bytes(storage).fill_(POISON)
    return result


@dataclass
class Loaded:
    case: Case
    f: Callable[..., object]
    makers: list[Callable[[], tuple[list[torch.Tensor], list[torch.Tensor]]]]

    def can_join_a_batch(self) -> bool:
        """A branch or a backward pass would cut the others' graph, and shared inputs are often refused."""
        call = self.case.calls[0]
        return (
            len(self.case.calls) == 1
            and len(call.storages) == len(call.inputs)
            and not any(map(self.case.has, ("if", "while", "grad")))
        )


def load_case(case: Case, target: Target) -> Loaded:
    module, device = Module(case, target, marks_lines=True), target.device
    makers = []
    for call in case.calls:
        source = call_source(
            "make", case, call, module.param_names, device, lambda i, shape: f"unpack(DATA[{i}], {shape})"
        )
        names: dict[str, Any] = {
            "torch": torch,
            "DATA": call.storages,
            "unpack": lambda data, shape: new_tensor(data, shape, device),
        }
        exec(source, names)
        makers.append(names["make"])
    return Loaded(case, load(module.source())["f"], makers)


def compiled(stage: Stage, f: Callable[..., object]) -> Callable[..., Any]:
    if stage.compiles:
        fallback.start_afresh()
    function: Callable[..., Any] = eval(stage.expression, {"torch": torch, "f": f})
    return function


def require_compiled(stage: Stage, function: object) -> None:
    if stage.compiles and (reason := fallback.why_not_compiled(function)):
        raise NotCompiledError(reason)


def takes_one_view_for_two(error: Exception, case: Case) -> bool:
    """PyTorch compares the strides of axes of size 1 too, when it asks whether a source is the destination itself."""
    written = [value for statement in case.graph.walk(into_operators=True) for value in statement.destinations()]
    has_such_an_axis = any(1 in type_.shape for value in written for type_ in value.types)
    return has_such_an_axis and "input tensor and the written-to tensor refer to a single memory location" in str(error)


def refusal_of(error: Exception) -> Json:
    if isinstance(error, NotCompiledError):
        return {"status": "refused", "message": str(error)}
    inner = getattr(error, "inner_exception", None) or error
    lines = str(inner).strip().splitlines() or [""]
    is_missing = isinstance(inner, NotImplementedError) or re.search(LIMITS_OF_PYTORCH, lines[0])
    return {"status": "refused" if is_missing else "invalid", "message": f"{type(inner).__name__}, {lines[0][:300]}"}


@contextlib.contextmanager
def capturing(stage: Stage, target: Target) -> Iterator["Capture | None"]:
    if not stage.is_interpreted:
        yield None
        return
    from fuseproof.verifying.capture import Capture

    capture = Capture("", interprets=True, for_gpu=target.proves_for_gpu)
    with capture.watching():
        yield capture


def add_capture(capture: "Capture | None", batch: list[Loaded], results: list[Json]) -> list[Json]:
    """The cases of a batch share one text, and each knows its own lines by its file."""
    if capture is not None:
        capture.are_results_final = not any(prints(loaded.case.graph) for loaded in batch)
        text = capture.text()
        for loaded, result in zip(batch, results, strict=True):
            result.update(capture=text, file=loaded.f.__code__.co_filename)
    return results


def why_only_real(case: Case, target: Target) -> str | None:
    """The screen would show nothing of what these cases are for."""
    if len(case.calls) > 2 and "float" in case.numbers.values():
        return "the screen does not use the caches of compiled graphs"
    if any(key.startswith("cpp") for key in target.inductor if f"inductor.{key}" in SETTINGS):
        return "the screen generates no C++"
    return None


@contextlib.contextmanager
def graph_caches(stage: Stage, case: Case) -> Iterator[None]:
    """Within one case a graph may come again, so it has the caches on as users do, under a key of its own."""
    if len(case.calls) == 1 or not stage.gains_from_batches or stage.is_interpreted:
        yield
        return
    with (
        torch._inductor.config.patch(fx_graph_cache=True),
        torch._functorch.config.patch(enable_autograd_cache=True),
        torch.compiler.config.patch(cache_key_tag=uuid.uuid4().hex),
    ):
        yield


def run_alone(stage: Stage, loaded: Loaded, target: Target) -> Json:
    if stage.is_interpreted and not target.is_interpreted and (reason := why_only_real(loaded.case, target)):
        return {"status": "refused", "message": reason}
    with capturing(stage, target) as capture, graph_caches(stage, loaded.case):
        try:
            function = compiled(stage, loaded.f)
            for make in loaded.makers * stage.rehearsals:
                function(*make()[0])
            calls = []
            for number, make in enumerate(loaded.makers, 1):
                inputs, bases = make()
                if capture:
                    capture.call = number
                calls.append(result_of(function(*inputs), bases, len(loaded.case.graph.results)))
            require_compiled(stage, function)
        except Exception as error:
            return refusal_of(error) | ({"status": "refused"} if takes_one_view_for_two(error, loaded.case) else {})
        return add_capture(capture, [loaded], [{"status": "ran", "calls": calls}])[0]


def run_together(stage: Stage, batch: list[Loaded], target: Target) -> list[Json]:
    """In one compilation, since much of Inductor's time goes to starting it, and to starting the C++ compiler."""
    if len(batch) <= 1:
        return [run_alone(stage, loaded, target) for loaded in batch]
    calls = "".join(f"f{i}(*inputs[{i}]), " for i in range(len(batch)))
    f = load(f"def f(inputs):\n    return {calls}\n", **{f"f{i}": loaded.f for i, loaded in enumerate(batch)})["f"]
    made = [loaded.makers[0]() for loaded in batch]
    with contextlib.suppress(Exception), capturing(stage, target) as capture:
        function = compiled(stage, f)
        returned = function([inputs for inputs, _ in made])
        require_compiled(stage, function)
        results = [
            {"status": "ran", "calls": [result_of(outputs, bases, len(loaded.case.graph.results))]}
            for loaded, outputs, (_, bases) in zip(batch, returned, made, strict=True)
        ]
        return add_capture(capture, batch, results)
    return run_together(stage, batch[: len(batch) // 2], target) + run_together(stage, batch[len(batch) // 2 :], target)


def run(stage: Stage, cases: list[Case], target: Target) -> list[Json]:
    results: dict[int, Json] = {}
    batch: dict[int, Loaded] = {}
    for i, case in enumerate(cases):
        try:
            loaded = load_case(case, target)
        except Exception as error:
            results[i] = refusal_of(error)
            continue
        is_refused = stage.is_interpreted and why_only_real(case, target)
        if stage.gains_from_batches and loaded.can_join_a_batch() and not is_refused:
            batch[i] = loaded
        else:
            results[i] = run_alone(stage, loaded, target)
    results.update(zip(batch, run_together(stage, list(batch.values()), target), strict=True))
    return [results[i] for i in range(len(cases))]


def configure_compiler(target: Target) -> None:
    import torch._functorch.config
    import torch._inductor.config
    import torch._inductor.metrics

    backends = torch.compiler.list_backends(exclude_tags=())
    if target.backend not in (*backends, "dynamo"):
        raise UsageError(f"PyTorch has no back end '{target.backend}'; it has script, dynamo, {', '.join(backends)}")
    settings = torch._inductor.config.get_config_copy()
    for key, value in target.inductor.items():
        # A text may name a program to run, and a case must not choose one.
        if key not in settings or (isinstance(value, str) and not key.endswith(("_backend", "_backends", "_mode"))):
            raise UsageError(f"Inductor has no setting {key} that takes {value!r} here")
    # No graph comes twice, except within a case. The cache of built kernels stays on, and is hit often while a case
    # is reduced.
    torch._inductor.config.fx_graph_cache = False
    torch._functorch.config.enable_autograd_cache = False
    torch._inductor.config.compile_threads = 1


def warm_up(target: Target) -> None:
    # The vector form of `exp` calls a library, which must load.
    with capturing(target.stages()[-1], target):
        function = compiled(target.stages()[-1], load("def f(x):\n    return x.exp()\n")["f"])
        function(torch.ones(64, device=target.device))
    require_compiled(target.stages()[-1], function)
    # A debugging aid may put another back end in the place of the one that was asked for.
    if target.backend in ("aot_eager", "inductor") and not torch._dynamo.utils.counters["aot_autograd"]["ok"]:
        raise NotCompiledError("no graph reaches AOTAutograd")
    if target.backend == "inductor" and not torch._inductor.metrics.generated_kernel_count:
        raise NotCompiledError("Inductor makes no kernel")


def can_screen(target: Target) -> bool:
    return target.is_inductor_on_cpu and not why_unsupported()


def start(target: Target) -> str:
    """Makes sure that the target works, which also warms it up. Returns its description."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    # A campaign has a worker for each core.
    torch.set_num_threads(1)
    if target.uses_dynamo:
        configure_compiler(target)
    if target.is_interpreted and (reason := why_unsupported()):
        raise UnavailableError(reason)
    try:
        warm_up(target)
    except Exception as error:
        raise UnavailableError(
            f"PyTorch cannot run {target.backend} on {target.device} here: {refusal_of(error)['message']}"
        ) from error
    if target.builds_cpp and (reason := installation.why_not_vectorised(target)):
        raise UnavailableError(reason)
    # PyTorch has made a million objects by now, which every collection would walk again.
    gc.freeze()
    gc.set_threshold(100_000)
    return installation.description(target)
