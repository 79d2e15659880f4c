"""The layers that PyTorch dispatches as one operator, and that are one statement of the language too."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fuseproof import UnsupportedError
from fuseproof.exporting.statements import Name

if TYPE_CHECKING:
    from fuseproof.exporting.operators import Operation

# None stands for a result that only PyTorch's backward pass uses, and that the language's operator lacks.
Results = list[Name | None]


def convolution(o: "Operation") -> Results:
    axes = o.tensors["weight"].dim() - 2
    if o.args["transposed"] and axes > 2:
        raise UnsupportedError("the language has no transposed convolution over three axes")
    options = ["stride", "padding", "dilation", "groups"] + ["output_padding"] * o.args["transposed"]
    op = f"conv{'_transpose' * o.args['transposed']}{axes}d"
    return [o.add(op, o.args["input"], o.args["weight"], o.args["bias"], **{key: o.args[key] for key in options})]


def pool(op: str) -> Callable[["Operation"], Results]:
    def translate(o: "Operation") -> Results:
        options = {key: arg for key, arg in o.args.items() if key != "self" and arg not in (None, [])}
        return [o.add(op, o.args["self"], **options), None][: len(o.results)]

    return translate


def sort(o: "Operation") -> Results:
    options = {key: arg for key, arg in o.args.items() if key != "self" and arg is not None}
    return [*o.graph.add_all(2, "sort", o.args["self"], **options)]


def top_k(o: "Operation") -> Results:
    if not o.args.get("sorted", True):
        raise UnsupportedError("with sorted=False the order of its results is not defined")
    options = {key: o.args[key] for key in ("k", "dim", "largest") if key in o.args}
    return [*o.graph.add_all(2, "topk", o.args["self"], **options)]


def scatter_reduce(o: "Operation") -> Results:
    return [o.add("scatter_reduce", o.args["self"], **{key: arg for key, arg in o.args.items() if key != "self"})]


LAYERS: dict[str, Callable[["Operation"], Results]] = {
    "convolution": convolution,
    "max_pool2d_with_indices": pool("max_pool2d"),
    "max_pool3d_with_indices": pool("max_pool3d"),
    "avg_pool2d": pool("avg_pool2d"),
    "avg_pool3d": pool("avg_pool3d"),
    "_adaptive_avg_pool2d": pool("adaptive_avg_pool2d"),
    "sort": sort,
    "topk": top_k,
    "scatter_reduce": scatter_reduce,
}
