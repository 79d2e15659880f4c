"""run.py [PYTEST ARGUMENT...]: runs this folder's tests under the Python that has PyTorch. CTest starts it.

That Python may be the user's own, so pytest goes in a temporary folder and not into its environment.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SKIPPED_FOR_CTEST = 77


def main():
    named = os.environ.get("FUSEPROOF_PYTHON")
    python = named or ROOT / "build/torch/bin/python"
    # A PyTorch that was named or installed, and does not work, is a failure.
    if not named and not python.exists():
        print("skipped: there is no PyTorch; ci/install-torch gets it")
        return SKIPPED_FOR_CTEST

    binary = Path(os.environ.get("FUSEPROOF_BINARY", ROOT / "build/release/bin/fuseproof")).absolute()
    packages = ["pytest==8.3.4", *(["transformers==5.27.1"] if "ALL_CASES" in os.environ else [])]
    with tempfile.TemporaryDirectory() as site:
        pip = [python, "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", "--target", site, *packages], check=True)
        environment = os.environ | {
            "PATH": f"{binary.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT / 'python'}{os.pathsep}{site}",
        }
        return subprocess.run([python, "-m", "pytest", "--quiet", HERE, *sys.argv[1:]], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
