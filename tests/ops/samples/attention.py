"""Fused attention, which only a card has kernels for."""

from tests.ops.samples.table import NO_CPU_KERNEL, misuse, row

Q, KV, MASK = (2, 3, 2, 8), (2, 5, 1, 8), (2, 1, 3, 5)
STARTS = [0, 2, 5]


def halves(p, *tensors):
    return [x.astype("float16") for x in tensors]


def int32(p, values):
    return p.assign(p.to_tensor(values)).astype("int32")


def flash(p, q, k, v, mask):
    q, k, v, mask = halves(p, q, k, v, mask)
    out, _, lse, _ = p._C_ops.flash_attn(q, k, v, None, mask)
    return out, lse, p._C_ops.flash_attn(q, k, v, None, None, 0.25, True)[0]


def flashmask(p, x):
    (x,) = halves(p, x)
    return p._C_ops.flashmask_attention(x, x, x, int32(p, [[[[2], [2], [3]]]]), None, 0.0, True)[0]


def packed_and_unpadded(p, qkv):
    (qkv,) = halves(p, qkv)
    rest = [*[int32(p, STARTS)] * 2, None, None, 3, 3, 0.4]
    return (
        p._C_ops.flash_attn_qkvpacked(qkv.unsqueeze(0))[0],
        p._C_ops.flash_attn_varlen_qkvpacked(qkv, *rest)[0],
        p._C_ops.flash_attn_unpadded(qkv[:, 0], qkv[:, 1], qkv[:, 2], *rest)[0],
    )


def efficient(p, q, k, v, bias):
    absent = [None] * 4
    return p._C_ops.memory_efficient_attention(q, k, v, bias, *absent, -1, -1, True, 0, 0.7, False)[
        0
    ]


# tests/ops/test_attention.py checks their gradients against a formula in float64.
FUSED = NO_CPU_KERNEL | {"gradient": "it has no float64 kernel"}
row("flash_attn", flash, Q, KV, KV, MASK, **FUSED)
row("flashmask_attention", flashmask, (1, 3, 2, 8), **FUSED)
row("flash_attn packed and unpadded", packed_and_unpadded, (6, 4, 2, 8), **FUSED)
row("memory_efficient_attention", efficient, Q, (2, 5, 2, 8), (2, 5, 2, 4), MASK, **FUSED)

# The CPU wheel misses the kernel before it looks at the shapes.
UNFIT = Q, (2, 5, 2, 4), (2, 5, 2, 4), MASK
misuse("memory_efficient_attention of unfit widths", efficient, *UNFIT, in_paddle="RuntimeError")
