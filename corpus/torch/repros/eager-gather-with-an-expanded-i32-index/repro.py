"""`gather` reads the wrong rows when an int32 index is expanded.

The result should be that of the same index as int64. No compiler is involved.

Likely cause: the fast path for an expanded index seems to read it as int64.
"""

import torch

x = torch.arange(4.0).reshape(2, 2)
index = torch.tensor([1, 0, 0, 0], dtype=torch.int32)[:2].reshape(2, 1).expand(2, 2)
torch.testing.assert_close(x.gather(0, index), x.gather(0, index.long()))
