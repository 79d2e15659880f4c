"""The modes in which a function is called, which change what is compiled."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch

AUTOCAST_DEVICES = ("cpu", "cuda", "xpu")


@dataclass(frozen=True)
class Ambient:
    has_gradients: bool = True
    is_inference: bool = False
    autocasts: tuple[tuple[str, torch.dtype], ...] = ()

    @staticmethod
    def now() -> "Ambient":
        devices = filter(torch.is_autocast_enabled, AUTOCAST_DEVICES)
        autocasts = tuple((device, torch.get_autocast_dtype(device)) for device in devices)
        return Ambient(torch.is_grad_enabled(), torch.is_inference_mode_enabled(), autocasts)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.inference_mode(self.is_inference))
            stack.enter_context(torch.set_grad_enabled(self.has_gradients))
            for device, _ in Ambient.now().autocasts:
                stack.enter_context(torch.autocast(device, enabled=False))
            for device, dtype in self.autocasts:
                stack.enter_context(torch.autocast(device, dtype))
            yield

    def spelled(self) -> list[str]:
        """Returns the context managers that lead here from a fresh process."""
        gradients = (
            ["torch.inference_mode()"] if self.is_inference else [] if self.has_gradients else ["torch.no_grad()"]
        )
        return gradients + [f'torch.autocast("{device}", {dtype})' for device, dtype in self.autocasts]
