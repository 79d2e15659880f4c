#!/usr/bin/env python3
"""inductor_rate.py [CASES]: programs through Inductor for each CPU second, beside NNSmith.

Both start with an empty cache of kernels. The campaign's time includes starting its workers, the share of cases that
goes through the real kernels, and confirming each finding, but not reducing it. It installs PyTorch and NNSmith.
"""

import os
import subprocess
import sys
import tempfile

from measure import ROOT, measure
from throughput import run_nnsmith

NNSMITH_SECONDS = 45


def main() -> int:
    cases = int(sys.argv[1]) if sys.argv[1:] else 1024
    os.environ["FUSEPROOF_PYTHON"] = subprocess.check_output([ROOT / "ci/install-torch"], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/theirs"
        peer = run_nnsmith(NNSMITH_SECONDS, "inductor")["rate"]
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/ours"
        flags = ("--seed", 1, "--cases", cases, "--jobs", 1, "--no-reduce", "--out", f"{folder}/findings")
        campaign = measure("fuzz", "--target", "torch", *flags)
    result = campaign.result
    rate = result["checked"] / campaign.cpu_seconds
    on_kernels = result["cases_by_feature"].get("a run on the target itself", 0)
    print(f"NNSmith: {peer:.2f} programs a CPU second")
    print(f"fuseproof: {rate:.2f} cases a CPU second, in {campaign.seconds:.0f} seconds")
    print(f"  {result['checked']} checked, {on_kernels} on the real kernels, {len(result['findings'])} findings")
    print(f"fuseproof / NNSmith: {rate / peer:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
