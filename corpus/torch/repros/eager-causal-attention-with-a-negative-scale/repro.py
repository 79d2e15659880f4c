"""`scaled_dot_product_attention` gives NaN on a CPU with `is_causal=True` and a negative scale.

The result should be that of the same mask passed as `attn_mask`. No compiler is involved.

Likely cause: the kernel seems to scale after it has masked, which turns minus infinity into infinity.
"""

import torch

attention = torch.nn.functional.scaled_dot_product_attention
q, k, v = torch.linspace(-1, 1, 24).reshape(3, 1, 1, 2, 4)
mask = torch.ones(2, 2, dtype=torch.bool).tril()
torch.testing.assert_close(attention(q, k, v, is_causal=True, scale=-1.0), attention(q, k, v, mask, scale=-1.0))
