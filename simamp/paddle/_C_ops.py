"""The ops as Paddle's own Python calls them. One line gathers each family of `framework.c_ops`."""

# ruff: noqa: F403
from simamp.framework.c_ops.activations import *
from simamp.framework.c_ops.adaptive_optimizers import *
from simamp.framework.c_ops.amp import *
from simamp.framework.c_ops.attention import *
from simamp.framework.c_ops.binary import *
from simamp.framework.c_ops.class_sampling import *
from simamp.framework.c_ops.collectives import *
from simamp.framework.c_ops.creation import *
from simamp.framework.c_ops.detection import *
from simamp.framework.c_ops.diagonals import *
from simamp.framework.c_ops.files import *
from simamp.framework.c_ops.functions import *
from simamp.framework.c_ops.fused import *
from simamp.framework.c_ops.images import *
from simamp.framework.c_ops.indexing import *
from simamp.framework.c_ops.layout import *
from simamp.framework.c_ops.linalg import *
from simamp.framework.c_ops.losses import *
from simamp.framework.c_ops.metrics import *
from simamp.framework.c_ops.normalization import *
from simamp.framework.c_ops.optimizers import *
from simamp.framework.c_ops.patches import *
from simamp.framework.c_ops.pooling import *
from simamp.framework.c_ops.products import *
from simamp.framework.c_ops.random import *
from simamp.framework.c_ops.rectifiers import *
from simamp.framework.c_ops.recurrent import *
from simamp.framework.c_ops.reductions import *
from simamp.framework.c_ops.scattering import *
from simamp.framework.c_ops.searching import *
from simamp.framework.c_ops.sequences import *
from simamp.framework.c_ops.statistics import *
from simamp.framework.c_ops.tensor_parallel import *
from simamp.framework.c_ops.unary import *
from simamp.framework.c_ops.windows import *

# Not a plain assignment, which a type checker would read as an empty list.
globals()["__all__"] = [name for name in dir() if not name.startswith("_")]
