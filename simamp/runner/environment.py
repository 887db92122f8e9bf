"""The environment variables of a script's process."""

import os

from simamp.golden.format import Header
from simamp.golden.store import is_switch
from simamp.threads import thread_limits


def environment_for(header: Header, rank: int, neighbours: int) -> dict[str, str]:
    """`neighbours` is how many jobs, this one included, share the machine's cores."""
    inherited = {name: value for name, value in os.environ.items() if not is_switch(name)}
    switches = {name: value for name, value in header.switches.items() if is_switch(name)}
    ranks = _launcher_variables(rank, header.ranks)
    limits = thread_limits(neighbours * header.ranks)
    return inherited | switches | ranks | limits | {"PYTHONHASHSEED": str(header.seed)}


def _launcher_variables(rank: int, ranks: int) -> dict[str, str]:
    """What `paddle.distributed.launch` tells a process on one node."""
    # Only names, which fleet counts: the ranks talk through the hub.
    endpoints = [f"127.0.0.1:{6170 + other}" for other in range(ranks)]
    variables: dict[str, object] = {"TRAINER_ID": rank, "TRAINERS_NUM": ranks}
    variables |= {"CURRENT_ENDPOINT": endpoints[rank], "TRAINER_ENDPOINTS": ",".join(endpoints)}
    if ranks > 1:
        variables |= dict.fromkeys(("RANK_IN_NODE", "LOCAL_RANK", "GLOBAL_RANK"), rank)
        variables |= {"LOCAL_SIZE": ranks, "GLOBAL_SIZE": ranks, "NNODES": 1}
    return {f"PADDLE_{name}": str(value) for name, value in variables.items()}
