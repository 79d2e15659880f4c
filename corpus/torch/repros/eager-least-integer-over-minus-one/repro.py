"""`div` with `rounding_mode="trunc"` kills the process on the least integer over -1.

The quotient should wrap round, as it does with `rounding_mode="floor"`. Instead the process dies of SIGFPE. No compiler
is involved.

Likely cause: the kernel checks for a divisor of 0, but not for the quotient that overflows.
"""

import torch

x = torch.tensor([-(2**31)], dtype=torch.int32)
torch.testing.assert_close(x.div(-1, rounding_mode="trunc"), x)
