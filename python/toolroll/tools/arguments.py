"""The base of every arguments model: it takes arguments as models really send them."""

import json
import types
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from toolroll.concurrency.forking import NO_FORK

# Each key and item takes microseconds to check, and each bad one leaves a report in memory.
_MAX_KEYS = 1000
_MAX_ITEMS = 100_000
# Python refuses to print a number much longer than this, as a notice might have to.
_MAX_INT_BITS = 10_000

# Other spellings of a field, after `spelling_key`. A model's own field names always come first.
_SPELLINGS = {
    "path": (
        "filepath",
        "file",
        "filename",
        "targetfile",
        "dir",
        "directory",
        "dirpath",
        "absolutepath",
        "directorypath",
        "targetdirectory",
        "relativeworkspacepath",
    ),
    "pattern": ("regex", "query", "globpattern"),
    "glob": ("include", "filepattern"),
    "mode": ("outputmode",),
    "ignore_case": ("caseinsensitive", "i"),
    "literal": ("fixedstrings",),
    "context": ("contextlines", "c"),
    "limit": ("maxresults", "headlimit", "maxlines"),
    "depth": ("maxdepth",),
    "include_hidden": ("showhidden", "hidden"),
    "old_string": ("oldtext", "oldstr", "old"),
    "new_string": ("newtext", "newstr", "new"),
    "content": ("contents", "filetext", "filecontent", "text"),
    "patch": ("patchtext", "input", "diff"),
    "command": ("cmd", "commandline"),
    "cwd": ("workdir", "workingdirectory", "workingdir", "directory", "dirpath"),
    "timeout": ("timeoutseconds", "timeoutsecs", "timeoutsec"),
    "background": ("runinbackground", "isbackground"),
}
# Spellings of a timeout in milliseconds, for a `timeout` field, which is in seconds.
_MILLISECONDS = ("timeoutms", "timeoutmillis", "timeoutmilliseconds")
# Other tools' switches that ask for nothing when false. Not every one is such: `overwrite` is not.
_OFF_BY_DEFAULT = frozenset(
    {
        *("append", "background", "dangerouslydisablesandbox", "dryrun", "interactive"),
        *("isbackground", "login", "restart", "runinbackground", "shouldreadentirefile", "tty"),
        "withescalatedpermissions",
    }
)


class _Shape(NamedTuple):
    """What a field takes, as far as tolerance needs to know."""

    text: bool
    items: bool
    nested: bool
    empty_is_unset: bool
    null_is_value: bool


class Arguments(BaseModel):
    """A tool's arguments, which accept other spellings, nulls and JSON inside strings.

    Validate with `context=[]`: the names of unknown arguments, unless they are empty, are appended
    to that list.
    """

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, protected_namespaces=())

    # More spellings for this model: field name to other names, in any case or style.
    spellings: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # Optional fields for which "" is a value. For the others, it means unset.
    keep_empty: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        """pydantic's build on first use, which neither a fork nor a thread may see half done."""
        with NO_FORK:
            return super().model_rebuild(**options)

    @model_validator(mode="before")
    @classmethod
    def _tolerate(cls, given: Any, info: ValidationInfo) -> Any:
        """`given` under the advertised names, without the values that mean unset."""
        if type(given) is not dict and not isinstance(given, Mapping):
            return given
        if len(given) > _MAX_KEYS:
            raise ValueError(f"over {_MAX_KEYS} arguments; send only those in the schema")
        shapes, names = _table(cls)
        taken: dict[str, Any] = {}
        for key, value in given.items():
            name = key if key in shapes else names.get(spelling_key(str(key)))
            if name is None:
                name, value = _as_seconds(cls, str(key), value)
            if name is None:
                if info.context is not None and not _asks_nothing(str(key), value):
                    info.context.append(str(key))
                continue
            if type(value) is int and value.bit_length() > _MAX_INT_BITS:
                raise ValueError(f"{name} is too large a number")
            shape = shapes[name]
            if shape.nested and not shape.text:
                value = _structured(name, value, shape)
            if value is None and not shape.null_is_value:
                continue
            if shape.empty_is_unset and (value == "" or value == []):
                continue
            if name not in taken or taken[name] in ("", None):
                taken[name] = value
            elif value not in ("", None, taken[name]):
                raise ValueError(f"{name} is given twice with different values; send it once")
        return taken


def from_limits(limit: str, description: str | None = None) -> Any:
    """An optional positive number whose advertised default is that field of `Limits`."""
    return Field(None, gt=0, description=description, json_schema_extra={"x-limit": limit})


def parse_json(text: str | bytes) -> Any:
    """JSON with raw newlines allowed in strings. Raises ValueError."""
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _as_seconds(model: type[Arguments], key: str, value: Any) -> tuple[str | None, Any]:
    """A timeout in milliseconds as the advertised name and seconds. Otherwise the name is None."""
    field = model.model_fields.get("timeout")
    if field is None or spelling_key(key) not in _MILLISECONDS:
        return None, value
    with suppress(TypeError, ValueError, OverflowError):  # The field says what is wrong with it.
        value = float(value) / 1000
    return field.alias or "timeout", value


def _asks_nothing(key: str, value: Any) -> bool:
    """Whether an unknown argument is empty, so that leaving it out changes nothing."""
    if value is False:
        return spelling_key(key) in _OFF_BY_DEFAULT
    return value is None or (isinstance(value, str | list | dict) and not value)


def _structured(name: str, value: Any, shape: _Shape) -> Any:
    """The list or object that `value` stands for: JSON text is parsed, and one item wrapped."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            value = parse_json(value)
        except ValueError as error:
            raise ValueError(f"{name} is a string whose JSON failed to parse: {error}") from None
    if shape.items and isinstance(value, str | Mapping) and value != "":
        return [value]
    if shape.items and isinstance(value, list) and len(value) > _MAX_ITEMS:
        raise ValueError(f"{name} has over {_MAX_ITEMS} items; send fewer")
    return value


def spelling_key(name: str) -> str:
    """`name` without case or separators, so that `filePath` and `file_path` are the same."""
    return name[:64].replace("_", "").replace("-", "").lower()


@cache
def _table(model: type[Arguments]) -> tuple[dict[str, _Shape], dict[str, str]]:
    """Each field's shape by its advertised name, and that name by the key of any spelling."""
    shapes: dict[str, _Shape] = {}
    names: dict[str, str] = {}
    for own_name, field in model.model_fields.items():
        name = field.alias or own_name
        kinds = _kinds(field.annotation)
        items = bool(kinds & {list, tuple, set, frozenset, Sequence})
        shapes[name] = _Shape(
            text=bool(kinds & {str, Any}),
            items=items,
            nested=items or not kinds <= {int, float, bool, type(None)},
            empty_is_unset=not field.is_required() and own_name not in model.keep_empty,
            null_is_value=field.is_required() and bool(kinds & {type(None), Any}),
        )
        for spelling in (*_SPELLINGS.get(own_name, ()), *model.spellings.get(own_name, ())):
            names.setdefault(spelling_key(spelling), name)
        names[spelling_key(own_name)] = names[spelling_key(name)] = name
    return shapes, names


def _kinds(annotation: Any) -> set[Any]:
    """The types that an annotation allows, with unions flattened and parameters dropped."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _kinds(get_args(annotation)[0])
    if origin in (Union, types.UnionType):
        return set().union(*map(_kinds, get_args(annotation)))
    return {origin or annotation}
