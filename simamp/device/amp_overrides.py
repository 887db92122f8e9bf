"""AMP settings that hold whatever the script says, as `--set amp.KEY=VALUE` gives them."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from simamp.device.files import check_keys
from simamp.device.schema import HalfName, Table

AMP_PREFIX = "amp."


class AmpOverrides(Table, frozen=True):
    """Those that Paddle has are named after its arguments. None leaves the script's choice."""

    #: False turns off autocasting, O2's cast of the weights, and loss scaling.
    enable: bool = True
    #: Joins the script's own list, and wins over its white list.
    custom_black_list: tuple[str, ...] = ()
    #: Paths of layers inside which AMP casts to float32 only.
    float32_layers: tuple[str, ...] = ()
    dtype: HalfName | None = None
    master_weight: bool | None = None
    master_grad: bool | None = None
    init_loss_scaling: Annotated[float, Meta(gt=0, le=2.0**127)] | None = None

    def keeps_in_float32(self, layer: str) -> bool:
        return any(f"{layer}.".startswith(f"{path}.") for path in self.float32_layers)


def amp_overrides_in(overrides: Mapping[str, Any]) -> AmpOverrides:
    fields = {
        key.removeprefix(AMP_PREFIX): value
        for key, value in overrides.items()
        if key.startswith(AMP_PREFIX)
    }
    check_keys("--set", fields, AmpOverrides, "amp")
    return msgspec.convert(fields, AmpOverrides)
