"""The gradient under a window that hangs over the edge is divided by the whole kernel (pytorch#198119)."""

import torch

BACKWARD = True


def fn(image):
    return torch.nn.functional.avg_pool2d(image, kernel_size=3, stride=3, ceil_mode=True)


def calls():
    torch.manual_seed(1)
    return [(torch.randn(1, 2, 7, 8, requires_grad=True),)]
