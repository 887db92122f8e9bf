"""The kernel tables, in the forms in which Paddle's builds report theirs."""

from simamp.arithmetic.formats import BY_NAME
from simamp.device import Device
from simamp.framework.places import kind_of

_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "::phi::dtype::float16",
    "bfloat16": "::phi::dtype::bfloat16",
}


def registered_kernels(device: Device) -> dict[str, list[str]]:
    """By op, a key for each float kernel of the build: the card's, and its host's."""
    registry: dict[str, list[str]] = {}
    for each in filter(None, (device.host, device)):
        place = f"{kind_of(each)}:0" if each.host else "cpu"
        for op in sorted(each.known_ops):
            for dtype, c_type in _C_TYPES.items():
                if each.build_has_kernel(op, BY_NAME[dtype]):
                    registry.setdefault(op, []).append(
                        f"{{data_type[{c_type}]; data_layout[Undefined(AnyLayout)]; "
                        f"place[Place({place})]; library_type[PLAIN]}}"
                    )
    return registry
