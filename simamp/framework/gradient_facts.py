"""Paddle's own data on gradients: which tensors each reads, and which have a gradient too."""

from functools import cache

from simamp.engine.keeping import GradientFacts, Reads
from simamp.engine.op import Op
from simamp.ops.pooling import Pool2d

#: Changing one of these in place before the backward pass is an error.
_OPS_THAT_READ = {
    Reads.NOTHING: """
        add add_n affine_grid argsort assign assign_out_ bicubic_interp bilinear_interp
        broadcast_tensors c_concat c_embedding c_identity cast ceil channel_shuffle concat conj diag
        diag_embed diagonal disable_check_model_nan_inf div_scale dropout embedding
        embedding_with_scaled_gradient enable_check_model_nan_inf expand expand_as exponential_ fill
        fill_diagonal fill_diagonal_tensor flatten flip floor fold gather gather_nd gaussian_inplace
        increment index_add index_elementwise_get index_elementwise_put index_put index_sample
        index_select index_select_strided interp_antialias label_smooth linear_interp masked_fill
        masked_select mean mean_all mp_allreduce_sum nearest_interp pad pad3d pixel_shuffle
        pixel_unshuffle poisson reshape reverse roll round scale scatter scatter_nd_add set_value
        shuffle_channel sign slice split split_with_num squeeze stack strided_slice subtract sum
        temporal_shift tile trace transpose tril trilinear_interp triu trunc unbind unfold
        uniform_inplace unsqueeze unstack where
    """,
    Reads.OUTPUT: """
        cholesky eig eigh erfinv exp expm1 fused_softmax_mask fused_softmax_mask_upper_triangle
        gumbel_softmax hardsigmoid inverse log_softmax rank_attention reciprocal relu relu6 rsqrt
        selu sigmoid softmax sqrt tanh
    """,
    Reads.INPUTS | Reads.OUTPUT: """
        amax amin cholesky_solve cudnn_lstm cumprod determinant dist divide elu flash_attn
        flash_attn_qkvpacked flash_attn_unpadded flash_attn_varlen_qkvpacked flashmask_attention
        frobenius_norm fused_batch_norm_act fused_bn_add_activation group_norm i0e i1 i1e lerp
        logcumsumexp logsumexp lp_pool2d lu lu_solve lu_unpack margin_cross_entropy matrix_power max
        maxout median memory_efficient_attention min nanmedian p_norm pool2d pool3d prod
        put_along_axis qr rnn segment_pool silu slogdet slogdet_v2 solve std svd triangular_solve
        unpool unpool3d
    """,
    Reads.SCRATCH: """
        eigvalsh einsum huber_loss shuffle_batch warpctc warprnnt
    """,
}
_READS = {name: reads for reads, names in _OPS_THAT_READ.items() for name in names.split()}
#: By position, the inputs that are not read, of ops that read the others.
_SPARED_INPUTS = {
    "bilinear": (3,),
    "c_softmax_with_cross_entropy": (0,),
    "cross_entropy_with_softmax": (0,),
    "fused_dropout_add": (0, 1),
    "fused_gemm_epilogue": (2,),
    "fused_rotary_position_embedding": (0, 1, 2),
    "instance_norm": (2,),
    "kldiv_loss": (0,),
    "layer_norm": (2,),
    "lu_solve": (0,),
    "roi_align": (0,),
}
_OPS_THAT_READ_LATER_OUTPUTS = {
    (1,): """
        argsort c_softmax_with_cross_entropy cross_entropy_with_softmax cummax cummin eigh
        fractional_max_pool2d fractional_max_pool3d kthvalue lu max_pool2d_with_index
        max_pool3d_with_index median mode nanmedian qr slogdet_v2 topk
    """,
    (1, 2): "lu_unpack svd",
}
_LATER_OUTPUTS = {
    name: slots for slots, names in _OPS_THAT_READ_LATER_OUTPUTS.items() for name in names.split()
}
#: Of the ops that read their inputs, those that do not first make them contiguous.
_OPS_THAT_TAKE_STRIDES = """
    abs acos acosh amax amin as_strided asin asinh atan atanh batch_norm celu conv2d copysign cos
    cosh divide elu fmax fmin hardtanh heaviside leaky_relu log log10 log1p log2 logsigmoid matmul
    max maximum min minimum mish multi_dot multiplex multiply prod remainder silu sin sinh softplus
    softshrink softsign square tan tensor_unfold
"""
_TAKE_STRIDES = frozenset(_OPS_THAT_TAKE_STRIDES.split())
_TWICE_DIFFERENTIABLE = """
    abs acos add add_n batch_norm bmm celu clip concat conv2d conv2d_transpose conv3d cos
    depthwise_conv2d determinant divide elu exp expand exponential_ gather gather_nd index_add
    index_elementwise_get index_elementwise_put index_put index_select instance_norm leaky_relu
    linear_v2 log masked_fill masked_select matmul maximum mean minimum multiply pad pad3d pool2d
    pow put_along_axis relu repeat_interleave repeat_interleave_with_tensor_index reshape rsqrt
    sigmoid sign silu sin slice softplus split split_with_num sqrt square squeeze stack subtract sum
    take_along_axis tanh tile transpose unbind unsqueeze view_shape where
"""
_TWICE = frozenset(_TWICE_DIFFERENTIABLE.split())


def facts_of(op: Op) -> GradientFacts:
    # Paddle hands an adaptive average another tensor on the same memory, with a version of its own.
    is_disguised = isinstance(op, Pool2d) and op.adaptive and not op.is_max
    return _facts(op.names.phi, is_disguised)


@cache
def _facts(name: str, is_disguised: bool) -> GradientFacts:
    spared = (0,) if is_disguised else _SPARED_INPUTS.get(name, ())
    reads, later = _READS.get(name, Reads.INPUTS), _LATER_OUTPUTS.get(name, ())
    return GradientFacts(reads, name in _TWICE, spared, later, name in _TAKE_STRIDES)
