"""Reading one descriptor file, and laying it over the descriptor that it extends."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from simamp.device import kernels
from simamp.device.plans import check_plans
from simamp.device.schema import FORMAT, LATEST_COMPOSITION, Descriptor, Part
from simamp.errors import InputError, suggest

Fields = dict[str, Any]

MAX_BYTES = 1 << 20
_NAME = re.compile(r"[a-z0-9]([a-z0-9_.-]{0,62}[a-z0-9])?")
_NOT_INHERITED = frozenset({"format", "name", "aliases", "revision", "extends", "summary"})


def read_fields(path: Path) -> Fields:
    """The file's own fields, with its identity checked and its names in lower case."""
    fields = _parse(path)
    version = fields.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: format {version} is newer than this simamp. Upgrade simamp.")
    if version != FORMAT:
        raise InputError(f"{path}: format is {version!r}. Write `format = {FORMAT}`.")
    check_fields(path, fields)
    if "name" not in fields:
        raise InputError(f'{path}: name is missing. Add a line such as `name = "my-device"`.')
    fields["name"] = _checked_name(path, "name", fields["name"])
    fields["aliases"] = [
        _checked_name(path, "aliases", alias) for alias in fields.get("aliases", ())
    ]
    return fields


def check_fields(source: Path | str, fields: Fields) -> None:
    check_keys(source, fields, Descriptor)


def build_descriptor(
    path: Path | str, fields: Fields, base: Descriptor | None, replace_tables: bool = False
) -> Descriptor:
    if base is not None:
        fields = _inherit(fields, base, replace_tables)
    try:
        descriptor = msgspec.convert(fields, Descriptor)
    except msgspec.ValidationError as error:
        # Keys and types were checked on reading, so all that is left is an absent field.
        raise InputError(
            f'{path}: {error}. Add it, or inherit it with a line such as `extends = "a100"`.'
        ) from None
    descriptor = _with_checked_kernels(path, descriptor)
    products = descriptor.hardware.products
    check_plans(path, products.plans, products.shapes)
    unit, place = descriptor.hardware.matrix_unit, descriptor.paddle.place
    if unit.model == "cdna2" and any(step.bit_count() > 1 for step in unit.step.values()):
        raise InputError(f"{path}: hardware.matrix_unit.step must hold powers of two for cdna2.")
    if place.type == "custom" and not place.custom_type.isidentifier():
        raise InputError(f'{path}: paddle.place.custom_type must name the device, as "npu" does.')
    if (version := descriptor.paddle.composition.version) > LATEST_COMPOSITION:
        raise InputError(
            f"{path}: paddle.composition.version {version} is newer than this simamp, which knows "
            f"up to {LATEST_COMPOSITION}. Upgrade simamp."
        )
    return descriptor


def _with_checked_kernels(path: Path | str, descriptor: Descriptor) -> Descriptor:
    """Tables get their short names, so that two spellings of one table have one digest."""
    own = descriptor.paddle.kernels
    table, *build = tables = [kernels.short_name(name) for name in (own.table, *own.build)]
    for name in tables:
        if name not in kernels.table_names():
            raise InputError(
                f"{path}: paddle.kernels.{'table' if name == table else 'build'} must be one of "
                f"{', '.join(map(repr, sorted(kernels.table_names())))}, not {name!r}."
            )
    for key in ("ops", "computes_in"):
        for op in sorted(getattr(own, key)):
            if op not in (known := kernels.known_ops(*tables)):
                raise InputError(
                    f"{path}: paddle.kernels.{key}.{op} is no Paddle op. Use the name that AMP "
                    f"lists use, such as matmul_v2.{suggest(op, known)}"
                )
    own = replace(own, table=table, build=tuple(build))
    return replace(descriptor, paddle=replace(descriptor.paddle, kernels=own))


def _parse(path: Path) -> Fields:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this descriptor: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path}: over 1 MiB is too large for a descriptor. Is it the right file?")
    try:
        # Windows tools write a byte-order mark, and some of them UTF-16.
        utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
        return tomllib.loads(raw.decode("utf-16" if utf16 else "utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None
    except ValueError:
        raise InputError(f"{path}: a number in it has too many digits.") from None


def _checked_name(path: Path, key: str, name: str) -> str:
    name = name.lower()
    if not _NAME.fullmatch(name) or name == "all" or name.endswith(".toml"):
        raise InputError(
            f"{path}: {key} {name!r} cannot name a device. Use up to 64 letters, digits and "
            "inner dashes, dots or underscores, and not 'all'."
        )
    return name


def check_keys(path: Path | str, value: Any, kind: type[msgspec.Struct], key: str = "") -> None:
    """Check what the file does say. It may leave out any key, which msgspec would not allow."""
    if not isinstance(value, dict):
        raise InputError(f"{path}: {key} must be a table. Write `[{key}]`, then its keys.")
    known = _field_types(kind)
    for name, item in value.items():
        dotted = f"{key}.{name}" if key else name
        if name not in known:
            raise InputError(
                f"{path}: unknown key {dotted}.{suggest(name, known)} "
                f"The keys here are {', '.join(known)}."
            )
        item_type, item_kind = known[name]
        if isinstance(item_kind, inspect.StructType):
            check_keys(path, item, item_kind.cls, dotted)
            continue
        try:
            msgspec.convert(item, item_type)
        except msgspec.ValidationError:
            raise InputError(
                f"{path}: {dotted} must be {_describe(item_kind)}, not {item!r}."
            ) from None


@cache
def _field_types(kind: type[msgspec.Struct]) -> dict[str, tuple[Any, inspect.Type]]:
    return {f.name: (f.type, inspect.type_info(f.type)) for f in msgspec.structs.fields(kind)}


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType(values=values):
            return "one of " + ", ".join(map(repr, values))
        case inspect.IntType(ge=int(low), le=int(high)):
            return f"an integer from {low} to {high}"
        case inspect.IntType(ge=int(low)):
            return f"an integer from {low} up"
        case inspect.IntType():
            return "an integer"
        case inspect.FloatType():
            return "a positive number"
        case inspect.UnionType(types=[kind, inspect.NoneType()]):
            return _describe(kind)
        case inspect.BoolType():
            return "true or false"
        case inspect.TupleType(item_types=items):
            return f"a list of {len(items)} items, each {_describe(items[0])}"
        case inspect.VarTupleType(item_type=item):
            return f"a list, each item {_describe(item)}"
        case inspect.DictType(key_type=key, value_type=item):
            return f"a table, each key {_describe(key)} and each value {_describe(item)}"
        case _:
            return "a string in quotes"


def _inherit(fields: Fields, base: Descriptor, replace_tables: bool) -> Fields:
    merged = {key: value for key, value in fields.items() if key in _NOT_INHERITED}
    for dotted, part in base.parts():
        half, name = dotted.split(".")
        changes = fields.get(half, {}).get(name, {})
        merged.setdefault(half, {})[name] = _inherit_part(part, changes, replace_tables)
    return merged


def _inherit_part(part: Part, changes: Fields, replace_tables: bool) -> Fields:
    inherited: Fields = msgspec.to_builtins(part)
    if changes.keys() - {"source"}:
        # The base's evidence says nothing about facts that were changed.
        inherited.pop("evidence", None)
        inherited.pop("source", None)
    for key, value in changes.items():
        merges = isinstance(value, dict) and not replace_tables
        inherited[key] = inherited.get(key, {}) | value if merges else value
    return inherited
