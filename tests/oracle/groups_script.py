"""Every call, in pairs of 2 or 4 ranks. Prints what each case gave, or each that is named."""

import json
import sys

import numpy as np
import paddle
import paddle.distributed as dist

dist.init_parallel_env()
rank, size = dist.get_rank(), dist.get_world_size()
# Paddle's gloo backend cannot connect a second group.
pairs = [dist.new_group([2, 0]), dist.new_group([1, 3])] if size == 4 else [dist.get_group(0)]
pair = pairs[rank % len(pairs)]
(first, second), other = pair.ranks, pair.ranks[1 - pair.rank]
CASES = {}


def case(function):
    CASES[function.__name__] = function


def mine(count=2):
    return paddle.to_tensor([10.0 * rank + i for i in range(count)])


def zeros(count=2):
    return paddle.zeros([count])


@case
def groups():
    made = [*pairs, dist.new_group([1]), dist.get_group(0)]
    return [[repr(x), x.world_size, x.is_member(), dist.get_rank(x)] for x in made]


@case
def all_reduce():
    results = [mine() for _ in range(4)]
    for op, x in enumerate(results):
        dist.all_reduce(x, op, pair)
    return results


@case
def reduce():
    dist.reduce(x := mine(), second, group=pair)
    return x if rank == second else None


@case
def broadcast():
    dist.broadcast(x := mine(), second, pair, sync_op=False).wait()
    return x


@case
def all_gather():
    dist.all_gather(parts := [], mine(), pair)
    return parts


@case
def scatter():
    dist.scatter(x := zeros(), [mine(), -mine()] if rank == second else None, second, pair)
    return x


@case
def gather():
    dist.gather(mine(), parts := [] if rank == second else None, second, pair)
    return parts


@case
def send():
    x = mine()
    dist.send(x, second, pair) if rank == first else dist.recv(x, first, pair)
    dist.barrier(pair)
    return x


@case
def objects():
    gathered, shared, scattered = [], [{"from": rank}], []
    dist.all_gather_object(gathered, "x" * rank, pair)
    dist.broadcast_object_list(shared, size - 1)
    dist.scatter_object_list(scattered, ["a", "bb", 3, [4]][:size], 1)
    return [gathered, shared, scattered]


@case
def into_tensor():
    dist.stream.all_gather(whole := zeros(4), mine(), pair, use_calc_stream=True)
    pair.process_group.all_gather(mine(), older := zeros(4)).wait()
    return [whole, older]


@case
def reduce_scatter():
    dist.reduce_scatter(x := zeros(), [mine(), -mine()], group=pair)
    dist.stream.reduce_scatter(y := zeros(), mine(4), dist.ReduceOp.MAX, pair, True, True)
    return [x, y, paddle._C_ops.reduce_scatter(mine(4), pair.id, 2)]


@case
def all_to_all():
    dist.alltoall(parts := [], [mine(), -mine()], pair)
    out = zeros(2 * pair.rank + 2)
    dist.alltoall_single(out, mine(3), [1, 2], [pair.rank + 1] * 2, pair)
    return [parts, out]


@case
def deferred():
    x, got = mine(), zeros()
    tasks = [dist.isend(x, other, pair), dist.irecv(got, other, pair)]
    x.zero_()
    seen = [tasks[1].is_completed(), got.tolist()]
    while not tasks[1].is_completed():
        pass
    return [*seen, got]


@case
def batch():
    got = zeros()
    calls = [
        dist.P2POp(dist.irecv, got, (rank - 1) % 4),
        dist.P2POp(dist.isend, mine(), (rank + 1) % 4),
    ]
    dist.batch_isend_irecv(calls)[1].wait()
    return got


@case
def partial():
    backend, x = pair.process_group, zeros(4)
    backend._start_coalescing()
    backend.send_partial_on_calc_stream(mine(4), 1 - pair.rank, 2, 1 - pair.rank)
    backend.recv_partial_on_calc_stream(x, 1 - pair.rank, 2, pair.rank)
    backend._end_coalescing()
    half = x.tolist()
    backend.all_gather_partial_on_calc_stream(x, x, 2, pair.rank)
    return [half, x]


@case
def large():
    dist.all_reduce(x := paddle.full([300, 200], rank, "bfloat16").T)
    return [x.shape, x.astype("float32").mean()]


@case
def unawaited():
    """Ranks start on two groups in opposite orders, and read the results without waiting."""
    x, y = mine(), mine()
    for tensor, group in [(x, pair), (y, None)][:: 1 if rank < 2 else -1]:
        dist.all_reduce(tensor, group=group, sync_op=False)
    dist.all_reduce(x, group=pair, sync_op=False)
    return [x.tolist(), y + 0]


@case
def data_parallel():
    layer = paddle.nn.Linear(1, 1, bias_attr=False)
    layer.weight.set_value(paddle.full([1, 1], rank))
    model = paddle.DataParallel(layer, find_unused_parameters=True, group=pair)
    model(mine(1).reshape([1, 1])).sum().backward()
    return [layer.weight.item(), layer.weight.grad.item()]


@case
def sync_batch_norm():
    """How far it is from one card's batch norm of the whole batch. Rank r has r + 1 samples."""
    own, gaps = slice(rank * (rank + 1) // 2, (rank + 1) * (rank + 2) // 2), []
    for layout, dtype in [("NCHW", "float32"), ("NHWC", "float32"), ("NCHW", "float16")]:
        random = np.random.default_rng(0)
        x, dy = (paddle.to_tensor(random.normal(1, 2, (10, 3, 2, 3)), dtype) for _ in "xy")
        outcomes = []
        for kind, rows in [(paddle.nn.SyncBatchNorm, own), (paddle.nn.BatchNorm2D, slice(None))]:
            norm, part = kind(3, data_format=layout), x[rows].clone()
            norm.weight.set_value(paddle.to_tensor([0.5, -1, 2]))
            part.stop_gradient = False
            (y := norm(part)).backward(dy[rows])
            if rows is own:
                synced = norm
                dist.all_reduce(norm.weight.grad)
                dist.all_reduce(norm.bias.grad)
            shown = slice(None) if rows is own else own
            outcomes.append(
                [y[shown], part.grad[shown], norm.weight.grad, norm.bias.grad, norm._mean]
            )
        variance = 0.9 + 0.1 * x.numpy().astype(float).var(
            (0, 2, 3) if layout == "NCHW" else (0, 1, 2)
        )
        outcomes[1].append(paddle.to_tensor(variance, "float32"))
        outcomes[0].append(synced._variance)
        gaps.append(max(float((a - b).abs().max()) for a, b in zip(*outcomes, strict=True)))
    return gaps


results = {name: CASES[name]() for name in sys.argv[1:] or CASES}
print(json.dumps(results, default=lambda x: x.tolist()))
