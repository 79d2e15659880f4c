"""torch.compile gives a custom operator two copies when it is passed one tensor for two mutable arguments.

The write to `b` should show in `a`. Compiled, also with `backend="aot_eager"`, it does not.

Likely cause: `auto_functionalized_v2` clones each mutable argument by itself.
"""

import torch


@torch.library.custom_op("repro::clear_then_read", mutates_args=["a", "b"])
def clear_then_read(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    b.zero_()
    return a + 1


clear_then_read.register_fake(lambda a, b: torch.empty_like(a))


def f():
    x = torch.ones(1)
    return clear_then_read(x, x)


torch.testing.assert_close(torch.compile(f)(), f())
