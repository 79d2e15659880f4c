"""Times each workload beside eager PyTorch, torch.compile and a device-to-device copy, on one GPU.

    gpu_speed.py FUSEPROOF_TIME... [-- FLAG...]

The arguments are the command that starts fuseproof_time, and its flags. It and this script use one method: events
round a batch of calls, which take turns among several sets of tensors, and the median of the batches.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from workloads import Workload, all_workloads

BATCHES = 7
CALLS_IN_BATCH = 48
COPIES = 3
TORCH_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


def residual_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    return h, functional.rms_norm(h, weight.shape, weight, 0.00001)


def adam(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> None:
    m.mul_(0.9).add_(g, alpha=0.1)
    v.mul_(0.999).add_(g * g, alpha=0.001)
    p.sub_(m / (v.sqrt() + 0.0001), alpha=0.001)


def kv_cache(keys: Tensor, values: Tensor, k: Tensor, v: Tensor) -> None:
    start = k.shape[2] // 2
    keys[:, :, start : start + k.shape[2]] = k
    values[:, :, start : start + v.shape[2]] = v


IN_TORCH: dict[str, Callable[..., object]] = {
    "adam": adam,
    "bias-gelu": lambda x, bias: functional.gelu(x + bias),
    "column-sum": lambda x: x.sum(0),
    "full-sum": lambda x: x.sum(),
    "kv-cache": kv_cache,
    "layer-norm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
    "log-softmax": lambda x: x.log_softmax(-1),
    "residual-rms-norm": residual_rms_norm,
    "row-sum": lambda x: x.sum(1),
    "softmax": lambda x: x.softmax(-1),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "transpose-add": lambda a, b: a + b.t(),
}


def time_torch(function: Callable[..., object], sets: list[list[Tensor]]) -> float:
    """Microseconds for a call."""
    for tensors in sets:
        function(*tensors)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    batches = []
    for _ in range(BATCHES):
        start.record()
        for call in range(CALLS_IN_BATCH):
            function(*sets[call % len(sets)])
        end.record()
        torch.cuda.synchronize()
        batches.append(float(start.elapsed_time(end)) * 1000 / CALLS_IN_BATCH)
    return statistics.median(batches)


def time_copy(traffic: int) -> float:
    """Of a copy that reads and writes that many bytes in all."""
    sets = [[torch.empty(traffic // 2, dtype=torch.uint8, device="cuda") for _ in range(2)] for _ in range(COPIES)]
    return time_torch(Tensor.copy_, sets)


def measure(command: list[str], workload: Workload) -> list[float]:
    """Our time, and then our speed against the copy, eager PyTorch and torch.compile."""
    printed = subprocess.run(command, input=workload.program, stdout=subprocess.PIPE, text=True, check=True).stdout
    ours = json.loads(printed)
    dtype = TORCH_DTYPES[workload.dtype]
    sets = [[torch.randn(shape, dtype=dtype, device="cuda") for shape in workload.shapes] for _ in range(COPIES)]
    function = IN_TORCH[workload.name]
    torch.compiler.reset()
    peers = [
        time_copy(ours["dram_bytes"]),
        time_torch(function, sets),
        time_torch(torch.compile(function, dynamic=False), sets),
    ]
    return [ours["microseconds"], *(peer / ours["microseconds"] for peer in peers)]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| workload | dtype | microseconds | speed against a copy | against eager | against torch.compile |")
    print("| --- | --- | --- | --- | --- | --- |")
    words = sys.argv[1:] if "--" in sys.argv else [*sys.argv[1:], "--"]
    command = [str(COPIES) if word == "--" else word for word in words]
    rows = []
    for workload in all_workloads():
        ours, *ratios = measure(command, workload)
        rows.append(ratios)
        print(f"| {workload.name} | {workload.dtype} | {ours:.0f} |", *(f"{r:.2f} |" for r in ratios), flush=True)
    print("| geometric mean | | |", *(f"{statistics.geometric_mean(c):.2f} |" for c in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
