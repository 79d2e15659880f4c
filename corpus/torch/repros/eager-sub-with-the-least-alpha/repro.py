"""`sub` of floats has the wrong sign when `alpha` is the least 64-bit integer.

The result should be that of the same `alpha` as a float. No compiler is involved.

Likely cause: `sub` calls `add` with `-alpha`, and negates it while it is an integer.
"""

import torch

x = torch.zeros(3)
torch.testing.assert_close(x.sub(1, alpha=-(2**63)), x.sub(1, alpha=-(2.0**63)))
