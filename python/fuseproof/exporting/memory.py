"""How a tensor is laid out, and how to put its bytes back."""

import torch

from fuseproof.storages import storage_id, whole_storage


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether it is no more than a window on a storage that has data."""
    is_special = tensor.is_meta or tensor.is_nested or tensor.is_quantized or tensor.is_neg() or tensor._is_zerotensor()
    has_own_dispatch = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    is_lazy = torch.nn.parameter.is_lazy(tensor)
    return tensor.layout == torch.strided and not (is_special or has_own_dispatch or is_lazy)


def is_laid_out_as_fresh(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous()) and tensor.storage_offset() == 0


def fills_its_storage(tensor: torch.Tensor) -> bool:
    return is_laid_out_as_fresh(tensor) and tensor.nbytes == tensor.untyped_storage().nbytes()


class Snapshot:
    """The bytes of some storages, each as it was when it was first kept."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def keep(self, tensor: torch.Tensor) -> None:
        if storage_id(tensor) not in self._kept:
            self.renew(tensor)

    def renew(self, tensor: torch.Tensor) -> None:
        live = whole_storage(tensor)
        self._kept[storage_id(tensor)] = live, live.clone()

    def has_changed(self, tensor: torch.Tensor) -> bool:
        return storage_id(tensor) in self._kept and not torch.equal(*self._kept[storage_id(tensor)])

    def restore(self) -> None:
        # Only this mode may write both to ordinary tensors and to those that were made in it.
        with torch.inference_mode():
            for live, saved in self._kept.values():
                # Memory that was not written may be read-only, as that of a mapped checkpoint is.
                if not torch.equal(live, saved):
                    live.copy_(saved)
