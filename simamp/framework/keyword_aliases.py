"""The PyTorch spellings of keywords, such as `dim=`, on those functions where Paddle takes them."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

#: For each `alias=keyword`, the functions that take it. `F.` stands for `nn.functional.`.
_TAKEN_BY = {
    "input=x": """
        abs acos add all any argmax argmin argsort bitwise_or bmm broadcast_to ceil chunk clip cos
        cumsum divide empty_like eq equal exp expand expand_as expm1 flatten floor floor_divide
        full_like greater_equal greater_than index_select is_floating_point isclose isfinite isinf
        isnan less_equal less_than log log10 log1p log2 logical_and logical_not logical_or
        logical_xor logsumexp masked_select matmul maximum mean minimum mod multinomial multiply
        nonzero norm not_equal ones_like outer pow prod remainder repeat_interleave reshape roll
        round rsqrt sigmoid sign sin sqrt squeeze subtract sum tanh tile topk transpose tril triu
        unsqueeze var where zeros_like F.adaptive_avg_pool1d F.adaptive_avg_pool2d F.conv1d F.conv2d
        F.dropout F.embedding F.gelu F.interpolate F.layer_norm F.normalize F.one_hot F.pad
        F.sigmoid F.silu F.softmax F.softplus F.tanh
    """,
    "other=y": """
        add bitwise_or divide eq equal expand_as floor_divide greater_equal greater_than isclose
        less_equal less_than logical_and logical_or logical_xor matmul maximum minimum mod multiply
        not_equal remainder subtract where
    """,
    "dim=axis": """
        all any argmax argmin argsort cat chunk concat cumsum index_select logsumexp mean norm prod
        squeeze stack sum take_along_axis topk unbind unsqueeze var F.normalize F.softmax
        repeat_interleave
    """,
    "size=shape": "broadcast_to empty expand full normal ones rand randn zeros",
    "tensors=x": "cat concat stack",
    "eps=epsilon": "F.layer_norm F.normalize",
    "start_dim=start_axis": "flatten",
    "end_dim=stop_axis": "flatten",
    "dims=axis": "roll",
    "dims=repeat_times": "tile",
    "end=stop": "linspace",
    "steps=num": "linspace",
    "exponent=y": "pow",
    "mat2=y": "bmm",
    "vec2=y": "outer",
    "input=arr": "take_along_axis",
    "n=num_rows": "eye",
    "m=num_columns": "eye",
    "obj=x": "is_tensor",
    "ord=p": "norm",
    "target=label": "F.cross_entropy",
}


@functools.cache
def aliases_by_function() -> dict[str, dict[str, str]]:
    aliases: dict[str, dict[str, str]] = defaultdict(dict)
    for pair, names in _TAKEN_BY.items():
        alias, keyword = pair.split("=")
        for name in names.split():
            aliases[name][alias] = keyword
    return dict(aliases)


def aliased(function: Function) -> Function:
    """Give a function the aliases that the table lists under its name."""
    prefix = "F." if ".nn.functional." in function.__module__ else ""
    aliases = aliases_by_function().get(prefix + function.__name__)
    return also_taking(**aliases)(function) if aliases else function


def also_taking(**aliases: str | None) -> Callable[[Function], Function]:
    """Let a function take each alias for the keyword it names, or ignore it if that is None."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*args: object, **kwargs: object) -> object:
            if not kwargs:
                return function(*args)
            return function(*args, **_renamed(function, kwargs, aliases))

        return cast(Function, wrapper)

    return decorate


def _renamed(
    function: Callable[..., object], given: Mapping[str, object], aliases: Mapping[str, str | None]
) -> dict[str, object]:
    for alias, keyword in aliases.items():
        if alias in given and keyword in given:
            raise ValueError(
                f"{function.__qualname__} got both `{keyword}` and its alias `{alias}`. Give one."
            )
    return {keyword: value for name, value in given.items() if (keyword := aliases.get(name, name))}
