"""xla_twins.py FOLDER...: each dump is safe, and with the edit of its twin.json it is unsafe for the stated reason."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any


def verify(folder: Path) -> dict[str, Any]:
    return json.loads(
        subprocess.run(["fuseproof", "verify", folder, "--json"], stdout=subprocess.PIPE, check=False).stdout
    )


for sample in map(Path, sys.argv[1:]):
    assert verify(sample)["verdict"] == "safe", sample
    twin = json.loads((sample / "twin.json").read_text())
    edited = Path(shutil.copytree(sample, f"twin-{sample.name}")) / twin["file"]
    lines = edited.read_text().split("\n")
    for change in reversed(twin["changes"]):
        lines[change["line"] - 1 : change["line"] - 1 + change["removes"]] = change["adds"]
    edited.write_text("\n".join(lines))

    witness = verify(edited.parent)["witness"]
    assert witness["writer"] == twin["writer"], (sample, witness)
    assert witness["victim"] == twin["victim"], (sample, witness)
    assert twin["bytes"][0] <= witness["byte"] < twin["bytes"][1], (sample, witness)
print(f"{len(sys.argv) - 1} twins")
