"""Back ends that are wrong in known ways. They compile nothing, so they are fast."""

import torch


def wrapping(change):
    """`change` gets the graph's results and its inputs, and returns the results to give."""

    def backend(graph, _):
        return lambda *inputs: change(list(graph(*inputs)), inputs)

    return backend


def replacing(old, new):
    """Calls `new` wherever the graph calls the function or the method that has the name `old`."""

    def backend(graph, _):
        for node in graph.graph.nodes:
            if node.op.startswith("call") and getattr(node.target, "__name__", node.target) == old:
                node.op, node.target = "call_function", new
        graph.recompile()
        return graph.forward

    return backend


def sigmoid_for_tanh(graph, inputs):
    """A script can import this one by its name."""
    return replacing("tanh", torch.sigmoid)(graph, inputs)


def tanh_with_a_wrong_gradient(graph, inputs):
    return replacing("tanh", _tanh_with_half_its_gradient)(graph, inputs)


def no_clone(graph, inputs):
    return replacing("clone", torch.ops.aten.alias.default)(graph, inputs)


def crashing_at_cos(graph, inputs):
    return replacing("cos", _crash)(graph, inputs)


def raising_at_cos(graph, inputs):
    return replacing("cos", _raise)(graph, inputs)


def _tanh_with_half_its_gradient(x):
    return (x.tanh() + x.tanh().detach()) / 2


def _crash(x):
    import ctypes

    return ctypes.string_at(8)


def _raise(x):
    raise ZeroDivisionError("the kernel divides by zero")
