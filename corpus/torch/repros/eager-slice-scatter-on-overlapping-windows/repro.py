"""`slice_scatter` changes rows outside the slice when its input overlaps itself.

The result should be that for a contiguous copy of the input. No compiler is involved.

Likely cause: the result is made with the strides of the input, so its rows overlap too.
"""

import torch

windows = torch.arange(4.0).unfold(0, 2, 1)
rows = torch.full([2, 2], 9.0)
torch.testing.assert_close(windows.slice_scatter(rows, step=2), windows.contiguous().slice_scatter(rows, step=2))
