"""What Paddle's C++ offers its Python: each probe must see the same on simamp as on the wheel."""

import numpy as np
import pytest

import simamp
from simamp import paddle

PROBES = []


def probe(function):
    PROBES.append(function)
    return function


def grid(p):
    return p.to_tensor(np.arange(6, dtype="float32").reshape(2, 3))


def state(x):
    return list(x.shape), str(x.dtype), x._is_initialized(), x.stop_gradient, x.persistable


@probe
def sharing_a_tensor(p):
    x, y = grid(p), p.Tensor()
    before = state(y)
    x._share_underline_tensor_to(y)
    x.add_(x)
    shared = x._is_shared_buffer_with(y), x._is_shared_underline_tensor_with(y)
    return before, y.tolist(), shared, x._is_shared_buffer_with(x.clone())


@probe
def sharing_a_buffer(p):
    x, y = grid(p), p.zeros([2, 2])
    x._share_buffer_to(y)
    y.scale_(2)
    return x.tolist(), y.tolist(), x._is_shared_buffer_with(y)


@probe
def slicing_rows(p):
    x = grid(p)
    row = x._slice(1, 2)
    row.scale_(-1)
    return x.tolist(), state(row), row._offset(), row._numel(), row.data_ptr() - x.data_ptr()


@probe
def copying(p):
    x = grid(p)
    x.stop_gradient = False
    copy, blank = x._copy_to(p.CPUPlace(), True), p.Tensor()
    blank.copy_(copy, True)
    return state(copy), copy._is_shared_buffer_with(x), blank.tolist(), copy._md5sum()


@probe
def clearing(p):
    seen = []
    for way in ("_clear", "_clear_data", "_clear_dataptr", "_clear_to_zero_allocation"):
        x = grid(p)
        twin = x.detach()
        getattr(x, way)()
        seen.append((state(x), twin._is_initialized()))
    return seen


@probe
def backward_from_a_freed_output(p):
    x = grid(p)
    x.stop_gradient = False
    y = (x * x).astype("float64")
    y._clear_dataptr()
    p.autograd.backward(y, p.ones(x.shape, "float64"))
    return x.grad.tolist()


@probe
def layout(p):
    x = p.zeros([2, 3, 4])
    views = x, x.transpose([2, 0, 1]), x[1], x[:, 1:, ::2], x.reshape([6, 4])
    return [(v.strides, v.stride(0), v.offset, v._holder_size(), v.layout) for v in views]


@probe
def kind(p):
    x = grid(p)
    tests = "is_selected_rows", "is_sparse", "is_sparse_coo", "is_sparse_csr", "is_dense"
    return [getattr(x, name)() for name in tests], str(x.type), x.placements, x._place_str


@probe
def detaching_in_place(p):
    x = grid(p)
    x.stop_gradient = False
    y, z = x * 2, x * 3
    (y.detach_() * z).sum().backward()
    return y.stop_gradient, y.is_leaf, x.grad_.tolist()


@probe
def constructors(p):
    core, values = p.base.core, np.ones(2, "float16")
    kinds, make, source = core.VarDesc.VarType, core.eager.Tensor, grid(p)
    made = [
        make(),
        make(kinds.FP16, [2], "declared", kinds.DENSE_TENSOR, True),
        make(value=values, place=p.CPUPlace(), persistable=True, name="n", stop_gradient=False),
        make(values, p.CPUPlace(), False, False, "positional", False),
        make(source.get_tensor()),
        make(2, 3),
        p.base.framework._create_tensor(dtype="int64", shape=[4]),
    ]
    return [state(x) for x in made], [x.name for x in made[1:4]]


@probe
def dense_tensors(p):
    dense, x = p.base.core.DenseTensor(), grid(p)
    before = dense._is_initialized()
    dense.set(np.ones((3, 2), "int32"), p.CPUPlace())
    x.get_tensor()._share_data_with(dense)
    x.get_tensor()._set_dims([6])
    return before, dense.shape(), dense._numel(), state(x), x.tolist(), np.array(dense).tolist()


@probe
def places(p):
    place = p.base.core.Place()
    before = str(place), place.is_cpu_place()
    place.set_place(p.CPUPlace())
    return (
        before,
        str(place),
        place.is_cuda_pinned_place(),
        p.base.framework._get_paddle_place(None),
    )


@probe
def enumerations(p):
    kinds = p.base.core.DataType, p.base.core.VarDesc.VarType
    return [
        {name: (int(m), str(m)) for name, m in kind.__members__.items() if name != "ALL_DTYPE"}
        for kind in kinds
    ]


@probe
def naming_dtypes(p):
    framework = p.base.framework
    names = "bfloat16", "uint16", "complex64", "float8_e4m3fn", "bool", np.float16, np.dtype("int8")
    found = [framework.convert_np_dtype_to_dtype_(name) for name in names]
    old = [framework.convert_to_proto_type(dtype) for dtype in found]
    return (
        [(dtype.name, p.base.data_feeder.convert_dtype(dtype)) for dtype in found],
        [(dtype.name, p.base.core.size_of_dtype(dtype)) for dtype in old],
        p.finfo(p.float8_e4m3fn).max,
    )


@probe
def the_tracer(p):
    tracer, core = p.base.framework._dygraph_tracer(), p.base.core
    with p.no_grad():
        inside = tracer._has_grad, core._has_grad()
    core._set_has_grad(False)
    told = p.is_grad_enabled()
    tracer._has_grad = True
    return inside, told, p.is_grad_enabled(), str(tracer._expected_place)


@probe
def grad_modes(p):
    off = p.no_grad()
    with off, off:
        nested = p.is_grad_enabled()
    p.set_grad_enabled(True)

    @p.no_grad()
    def steps():
        yield p.is_grad_enabled()

    return nested, list(steps()), p.is_grad_enabled()


@probe
def streams_by_index(p):
    generator = p.base.core.default_cpu_generator()
    home = generator.get_state_index()
    other = generator.register_state_index(generator.get_state())
    moved, drawn = generator.get_state_index() == other, p.rand([4]).tolist()
    generator.set_state_index(home)
    return moved, p.rand([4]).tolist() == drawn, p.rand([4]).tolist() == drawn


@probe
def modules_that_are_called(p):
    x = p.tensor([1, 2], "float32", requires_grad=True)
    return state(x), x.device, p.device("cpu").type, str(x.short().dtype), str(x.float64().dtype)


@probe
def modes(p):
    framework, base = p.base.framework, p.base.dygraph.base
    with framework._dygraph_guard(None):
        inside = p.in_dynamic_mode(), framework.global_var._dygraph_tracer_
    with base.to_static_mode_guard(True):
        claimed = base.in_to_static_mode()
    return inside, claimed, p.in_dynamic_mode(), base.in_to_static_mode()


@probe
def unique_names(p):
    names = p.utils.unique_name
    with names.guard("a/"):
        first = names.generate("fc")
        old = names.switch()
        fresh = names.generate("fc")
        names.switch(*old)
        return first, fresh, p.base.unique_name.generator("fc")


@probe
def flags(p):
    registry = p.base.core.globals()
    registry["FLAGS_use_shm_cache"] = True
    seen = p.get_flags("FLAGS_use_shm_cache")
    p.set_flags({"FLAGS_use_shm_cache": False})
    return seen, registry["FLAGS_use_shm_cache"], registry.is_public("FLAGS_none")


@probe
def a_cpu_build(p):
    core = p.base.core
    built = [getattr(core, f"is_compiled_with_{n}")() for n in ("cinn", "ipu", "nccl", "dist")]
    versions = p.get_cudnn_version(), p.version.cudnn(), p.version.cuda_version
    return built, versions, core.get_all_device_type(), core.get_available_device()


@probe
def samplers(p):
    class EveryOther(p.io.DistributedBatchSampler):
        def __iter__(self):
            yield list(range(self.local_rank, self.total_size, self.nranks))

    data = [np.float32([index]) for index in range(7)]
    sampler = EveryOther(data, 2, num_replicas=2, rank=0)
    loader = p.io.DataLoader(data, batch_sampler=sampler, places=p.CPUPlace(), return_list=False)
    plain = p.io.BatchSampler(sampler=p.io.RandomSampler(data, generator=iter([3, 1, 2])))
    plain._acc_steps = 2
    settings = loader.batch_size, loader.num_workers, loader.auto_collate_batch, plain.shuffle
    return [batch.tolist() for batch in loader], len(loader), settings, list(plain)


@pytest.mark.parametrize("observe", PROBES)
def test_the_seam_behaves_as_paddles(real, observe):
    with simamp.simulate("cpu"):
        assert observe(paddle) == observe(real)
