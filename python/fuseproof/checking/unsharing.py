"""Separates a forked child from what a fork leaves shared: open files, and memory that is mapped as shared."""

import contextlib
import ctypes
import fcntl
import math
import mmap
import os
import shutil
import stat
import tempfile

import torch

MAP_FIXED = 0x10
# A larger file that is open for both reading and writing can only be read.
MOST_BYTES_COPIED = 64 << 20
# In a child, these are the addresses at which a write would still reach other processes or a file.
_shared_ranges: list[range] = []


def _stand_in_for(descriptor: int) -> int:
    path, access = f"/proc/self/fd/{descriptor}", fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    if access == os.O_WRONLY:
        return os.open(os.devnull, os.O_WRONLY)
    if access == os.O_RDWR and os.fstat(descriptor).st_size <= MOST_BYTES_COPIED:
        with open(path, "rb") as original, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(original, copy)
            stand_in = os.dup(copy.fileno())
    else:
        stand_in = os.open(path, os.O_RDONLY)
    os.lseek(stand_in, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    return stand_in


def unshare(but: int) -> None:
    """Afterwards reading a file does not move the parent's place in it, and writing one does not change it."""
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {but}:
        # The descriptor of the listing itself is closed by now.
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.dup2(stand_in := _stand_in_for(descriptor), descriptor, os.get_inheritable(descriptor))
                os.close(stand_in)
    with open("/proc/self/maps", "rb") as maps:
        spans = [line.split()[0].split(b"-") for line in maps if line.split()[1] == b"rw-s"]
    _shared_ranges[:] = [range(int(start, 16), int(stop, 16)) for start, stop in spans]


def make_private(storage: torch.UntypedStorage) -> None:
    """In a child, puts a copy in the place of shared memory, such as a `DataLoader`'s batch or a `numpy.memmap`."""
    if storage.device.type == "cpu" and storage.nbytes() and any(storage.data_ptr() in span for span in _shared_ranges):
        start = storage.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE
        size = math.ceil((storage.data_ptr() + storage.nbytes() - start) / mmap.PAGESIZE) * mmap.PAGESIZE
        pages = (ctypes.c_char * size).from_address(start)
        contents = bytes(pages)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED
        place = ctypes.c_void_p(start), ctypes.c_size_t(size)
        if ctypes.CDLL(None).mmap(*place, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, ctypes.c_long(0)) == -1:
            raise MemoryError("shared memory cannot be copied")
        pages.raw = contents
