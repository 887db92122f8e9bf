from tests.ops.samples.table import NO_CPU_KERNEL, T3, M, V, row

FORWARD_ONLY = {"gradient": "Paddle has no gradient for it"}


def gemm(p, x, y, bias, trans_x=False, trans_y=False, activation="none"):
    return p._C_ops.fused_gemm_epilogue(x, y, bias, trans_x, trans_y, activation)[0]


def rms_norm(p, x, scale, shift=None, bias=None, residual=None, axis=2):
    return p._C_ops.fused_rms_norm_quant(x, bias, residual, scale, shift, 1e-5, axis, -1, 0, 0, 0)


def frozen(*tensors):
    return [x.detach() for x in tensors]


row("fused linear", gemm, T3, (4, 5), (5,), **NO_CPU_KERNEL)
row(
    "fused linear, transposed",
    lambda p, *xs: gemm(p, *xs, True, True),
    *(M, (5, 3), (5,)),
    **NO_CPU_KERNEL,
)
row(
    "fused linear with activations",
    lambda p, *xs: [gemm(p, *frozen(*xs), activation=name) for name in ("relu", "gelu")],
    *(M, (4, 5), (5,)),
    **NO_CPU_KERNEL | FORWARD_ONLY,
)
row(
    "fused linear gradients",
    lambda p, *xs: p._C_ops.fused_linear_param_grad_add(*frozen(*xs), False, True),
    *(T3, (2, 3, 5), (4, 5), (5,)),
    **NO_CPU_KERNEL | FORWARD_ONLY,
)
row(
    "fused rms_norm",
    lambda p, x, scale: rms_norm(p, x, scale, axis=1)[0],
    *(T3, (12,)),
    gradient="it has no float64 kernel",
    oracle="the CPU wheel has no gradient kernel",
)
row(
    "fused rms_norm with a residual",
    lambda p, *xs: rms_norm(p, *frozen(*xs))[:2],
    *(T3, V, V, V, T3),
    **FORWARD_ONLY,
    oracle="the CPU wheel's kernel needs AVX-512",
)
row(
    "fused dropout and add",
    lambda p, x, y: [
        p._C_ops.fused_dropout_add(x, y, None, 0.3, is_test, mode, 7, True)[0]
        for is_test in (False, True)
        for mode in ("upscale_in_train", "downgrade_in_infer")
    ],
    *(M, M),
    **NO_CPU_KERNEL,
)
