"""What a descriptor may say. A field added here must default to the behaviour before it."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

FORMAT = 1
LATEST_COMPOSITION = 2

Evidence = Literal["measured", "published", "assumed"]
HalfName = Literal["float16", "bfloat16"]
FloatName = Literal["float32", "float16", "bfloat16", "float64"]
UnitInput = Literal["float16", "bfloat16", "tf32"]
ComputeType = Literal["float32", "tf32", "float16", "bfloat16", "int16", "none"]
KernelFamily = Literal["generic", "cuda1", "rocm2", "cuda2"]
Width = Literal["float32", "tensor-dtype"]
OptimizerName = Literal["sgd", "momentum", "adam", "adamw", "rmsprop", "adadelta"]


class Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A TOML table with a fixed set of keys."""


class Part(Table, frozen=True, kw_only=True):
    """A group of facts that share their evidence."""

    evidence: Evidence = "assumed"
    source: str = ""


class MatrixUnit(Part, frozen=True):
    model: Literal["exact", "nvidia", "cdna1", "cdna2", "cdna3"]
    fraction_bits: Annotated[int, Meta(ge=10, le=30)] = 24
    step: dict[UnitInput, Annotated[int, Meta(ge=1, le=32)]] = field(default_factory=dict)
    flush_subnormals: bool = False
    #: Into how many parts the library cuts K, and the dtype that it stores their sums in.
    split_k: Annotated[int, Meta(ge=1, le=64)] = 1
    partial_sums: Width = "float32"


class Products(Part, frozen=True):
    """How the library walks the inner dimension of a matrix product."""

    #: Off the matrix unit: the exact sum rounded once, or a chain of fused multiply-adds.
    scalar_units: Literal["exact", "fused"] = "exact"
    #: A table of plans by dtype, layout and shape. Without one, every product is a single chain.
    plans: str = ""
    #: Plans of its own, which go first: `"float16 NT 1x32x4096x10" = "step=16 chunk=512"`.
    shapes: dict[str, str] = field(default_factory=dict)


class Convolutions(Part, frozen=True):
    """In which order the library adds a convolution's products."""

    order: Literal["plain", "cudnn"] = "plain"


class Processors(Part, frozen=True):
    """The card's size, which decides how its kernels share out a sum."""

    count: Annotated[int, Meta(ge=1, le=4096)] = 132
    #: That each of them holds at once.
    threads: Annotated[int, Meta(ge=1024, le=8192)] = 2048


class Sums(Part, frozen=True):
    accumulator: Literal["float32", "float16", "bfloat16"]
    add_n: Width = "float32"
    order: Literal["halves", "cuda"] = "halves"


class Functions(Part, frozen=True):
    float16_casts: Literal["nearest", "truncate"] = "nearest"
    bfloat16_casts: Literal["nearest", "truncate"] = "nearest"
    #: In the inputs and results of every op that computes.
    flush_subnormals: bool = False
    #: Whose exp, log, tanh and the like: the correctly rounded ones, or CUDA's.
    library: Literal["exact", "cuda"] = "exact"


class Random(Part, frozen=True):
    #: simamp's own stream, or the one that Paddle draws on an H100.
    stream: Literal["simamp", "h100"] = "simamp"


class Place(Part, frozen=True):
    type: Literal["cpu", "gpu", "xpu", "custom"]
    #: What `set_device` calls a custom device.
    custom_type: str = ""
    rocm: bool = False
    reported_name: str = ""
    capability: tuple[int, int] = (0, 0)
    cuda_version: str = ""
    generation: Literal[1, 2, 3] = 1


class Amp(Part, frozen=True):
    dtypes: tuple[HalfName, ...]
    reported_dtypes: tuple[HalfName, ...]


class Kernels(Part, frozen=True):
    #: Such as "gpu@2". Without a revision it is the first.
    table: str
    build: tuple[str, ...] = ()
    #: Which set of a device family's own kernels stands in for the ops' default ones.
    family: KernelFamily = "cuda1"
    ops: dict[str, tuple[FloatName, ...]] = field(default_factory=dict)
    #: Kernels that work in a half type, whatever the dtype of their tensors.
    computes_in: dict[str, HalfName] = field(default_factory=dict)


class ComputeTypes(Part, frozen=True):
    """What a product converts its inputs to, by their dtype."""

    float32: ComputeType
    float16: ComputeType
    bfloat16: ComputeType


class Variants(Part, frozen=True):
    scalars: Width
    overflow_test: Literal["before-unscale", "after-unscale"]
    after_overflow: Literal["continue", "stop", "zero"]
    master_weights: tuple[OptimizerName, ...]
    running_variance: Literal["biased", "unbiased"]
    softmax_limit: Annotated[float, Meta(gt=0)] = math.inf
    batched_float16_accumulator: Literal["float32", "float16"] = "float32"


class Composition(Part, frozen=True):
    """Which ops a call of Paddle's API issues, and which of them are recorded."""

    version: Annotated[int, Meta(ge=1)] = 1


class Backend(Part, frozen=True):
    """Where Paddle's builds behave differently. Unset, a field follows the place: see backends."""

    #: Linear is one op with its bias, and not a matmul and an add.
    fused_linear: bool | UnsetType = UNSET
    #: The op for `x / c`. `scale` multiplies by the reciprocal.
    scalar_division: Literal["div_scale", "scale"] | UnsetType = UNSET
    #: float32 plus a half type is one kernel, with no cast before it.
    mixed_add: bool | UnsetType = UNSET
    #: AMP keeps an op in float32 if the build has no half-precision kernel for it.
    lists_unsupported_ops: bool | UnsetType = UNSET
    sharding_average: Literal["in-reduce", "before-reduce"] | UnsetType = UNSET
    #: Whose flags and environment variables change the arithmetic.
    switches: Literal["cuda", "xpu", "none"] | UnsetType = UNSET
    #: The XPU's switches can make a float16 convolution compute in float32.
    widens_float16_conv: bool | UnsetType = UNSET
    #: The RNN-T loss takes the softmax itself, and does not expect log-probabilities.
    transducer_takes_logits: bool | UnsetType = UNSET
    #: In training, a batch norm over one value for each channel passes its input through.
    skips_batch_norm_of_one: bool | UnsetType = UNSET
    #: Equal extremes of `max` and `min` share the gradient, and do not each get all of it.
    ties_share_gradient: bool | UnsetType = UNSET
    #: The sign of NaN is NaN, and not 0.
    sign_keeps_nan: bool | UnsetType = UNSET
    #: At zero, the gradient of `leaky_relu` is 1, and not the slope.
    leaky_relu_passes_zero: bool | UnsetType = UNSET
    #: The library that long rows of a softmax are handed to takes bfloat16.
    long_bfloat16_softmax: bool | UnsetType = UNSET
    #: From composition 2, attention's backend: one `chosen` to suit the inputs, or always the same.
    attention: Literal["chosen", "flash", "math"] | UnsetType = UNSET


class Hardware(Table, frozen=True):
    matrix_unit: MatrixUnit
    sums: Sums
    functions: Functions
    products: Products = field(default_factory=Products)
    convolutions: Convolutions = field(default_factory=Convolutions)
    processors: Processors = field(default_factory=Processors)


class Paddle(Table, frozen=True):
    place: Place
    amp: Amp
    kernels: Kernels
    matmul: ComputeTypes
    conv: ComputeTypes
    variants: Variants
    composition: Composition = field(default_factory=Composition)
    backend: Backend = field(default_factory=Backend)
    random: Random = field(default_factory=Random)


class Descriptor(Table, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    aliases: tuple[str, ...] = ()
    revision: Annotated[int, Meta(ge=1)] = 1
    extends: str = ""
    summary: str = ""
    hardware: Hardware
    paddle: Paddle

    def parts(self) -> Iterator[tuple[str, Part]]:
        """Each part with its dotted key, such as ``paddle.amp``."""
        for half in ("hardware", "paddle"):
            for name, part in structs.asdict(getattr(self, half)).items():
                yield f"{half}.{name}", part
