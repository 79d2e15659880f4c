"""torch.compile gives a NaN gradient because of a result that the loss does not use.

Only the exponential is differentiated. Compiled, also with `backend="aot_eager"`, the gradient is NaN wherever the
derivative of the square root is.

Likely cause: AOTAutograd sends zeros back through every result that gets no gradient, and 0 times NaN is NaN.
"""

import torch


def f(x):
    return x.sqrt(), x.exp()


def gradient(function):
    x = torch.tensor([-2.0]).requires_grad_()
    function(x)[1].sum().backward()
    return x.grad


torch.testing.assert_close(gradient(torch.compile(f)), gradient(f))
