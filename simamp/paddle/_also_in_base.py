"""Names that Paddle offers under `paddle.base` too, although they belong to higher layers."""

from simamp.paddle import base, io, static
from simamp.paddle.base import core, framework


def export() -> None:
    for name in (
        "CPUPlace",
        "CUDAPlace",
        "XPUPlace",
        "is_compiled_with_cuda",
        "is_compiled_with_xpu",
    ):
        setattr(base, name, getattr(core, name))
    for name in ("Executor", "global_scope", "scope_guard"):
        setattr(base, name, getattr(static, name))
    for name in (
        "Program",
        "Variable",
        "default_main_program",
        "default_startup_program",
        "program_guard",
    ):
        setattr(base, name, getattr(static, name))
        setattr(framework, name, getattr(static, name))
    vars(base).update(io=io, set_flags=framework.set_flags, get_flags=framework.get_flags)
    vars(core).update(Scope=static.Scope)
