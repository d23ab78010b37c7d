"""Turning requests and results into JSON values and back, by their type annotations.

Decoding is also the check on what arrives. It builds only the types that the annotation names, so
the sender never chooses a class. Both sides run the same code, so records go by position.
"""

import os
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import pairwise, repeat
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

# The JSON types that each simple annotation accepts.
_SCALARS: dict[object, frozenset[type]] = {
    str: frozenset({str}),
    int: frozenset({int}),
    float: frozenset({float, int}),
    bool: frozenset({bool}),
    NoneType: frozenset({NoneType}),
}


class Codec(NamedTuple):
    """The two conversions for one type. `decode` raises ValueError for anything else.

    `scalar_types` is set if values need no conversion, only to be of one of those types. Long lists
    of such values are checked without a call for each.
    """

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]
    scalar_types: frozenset[type] | None = None


@cache
def codec_for(annotation: Any) -> Codec:
    """The codec of a type. Raises TypeError if that is not plain data."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is bool:  # A local workspace takes `dry_run=1` too.
        return _scalar(_SCALARS[bool])._replace(encode=bool)
    if annotation in _SCALARS:
        return _scalar(_SCALARS[annotation])
    if annotation is bytes:
        return Codec(_encode_bytes, _decode_bytes)
    if origin is os.PathLike:
        return Codec(os.fspath, codec_for(str).decode)
    if origin is Literal:
        return _literal(arguments)
    if origin in (Union, UnionType):
        return _union(arguments)
    if origin is Sequence or (origin is tuple and arguments[-1] is ...):
        return _sequence(arguments[0])
    if origin is tuple:
        return _fixed_tuple([codec_for(each) for each in arguments])
    if origin is Mapping:
        return _mapping(*arguments)
    if _is_record(annotation):
        return _record(annotation)
    raise TypeError(f"{annotation!r} is not plain data")


def _unchanged(value: Any) -> Any:
    return value


def _mismatch(expected: str, value: object) -> ValueError:
    return ValueError(f"expected {expected}, not {type(value).__name__}")


def _list(value: object, length: int | None = None) -> list[Any]:
    """`value`, which must be a list, and of `length` if that is given."""
    if type(value) is not list or length not in (None, len(value)):
        raise _mismatch("a list" if length is None else f"a list of {length}", value)
    return value


def _scalar(types: frozenset[type]) -> Codec:
    def decode(value: Any) -> Any:
        if type(value) not in types:
            raise _mismatch(" or ".join(sorted(each.__name__ for each in types)), value)
        return value

    return Codec(_unchanged, decode, types)


def _encode_bytes(value: bytes) -> str:
    return b64encode(value).decode("ascii")


def _decode_bytes(value: Any) -> bytes:
    if type(value) is not str:
        raise _mismatch("base64", value)
    return b64decode(value)


def _literal(choices: tuple[Any, ...]) -> Codec:
    def decode(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"expected one of {', '.join(map(str, choices))}")
        return value

    return Codec(_unchanged, decode)


def _union(members: tuple[Any, ...]) -> Codec:
    """None goes as itself. Another value goes with the index of its type, if there is a choice."""
    if all(member in _SCALARS for member in members):
        return _scalar(frozenset().union(*(_SCALARS[member] for member in members)))
    if NoneType in members:
        others = tuple(member for member in members if member is not NoneType)
        inner = codec_for(others[0]) if len(others) == 1 else _union(others)
        return Codec(
            lambda value: None if value is None else inner.encode(value),
            lambda value: None if value is None else inner.decode(value),
        )
    codecs = [codec_for(member) for member in members]
    classes = [get_origin(member) or member for member in members]

    def encode(value: Any) -> Any:
        for index, kind in enumerate(classes):
            if isinstance(value, kind):
                return [index, codecs[index].encode(value)]
        raise TypeError(f"expected {classes[0].__name__}, not {type(value).__name__}")

    def decode(value: Any) -> Any:
        index, inner = _list(value, 2)
        if type(index) is not int or not 0 <= index < len(codecs):
            raise _mismatch("the index of a type", index)
        return codecs[index].decode(inner)

    return Codec(encode, decode)


def _encode_all(codec: Codec, values: Any) -> list[Any]:
    return list(values if codec.scalar_types else map(codec.encode, values))


def _decode_all(codec: Codec, values: Any) -> list[Any]:
    if codec.scalar_types and codec.scalar_types.issuperset(map(type, _list(values))):
        return _list(values)
    return list(map(codec.decode, _list(values)))


def _sequence(item: Any) -> Codec:
    """Decodes to a tuple."""
    if _is_record(item) and not any(field.kw_only for field in _dataclass_fields(item)):
        return _table(item)
    codec = codec_for(item)
    return Codec(
        lambda values: _encode_all(codec, values), lambda values: tuple(_decode_all(codec, values))
    )


def _table(kind: Any) -> Codec:
    """Records as a list for each field, which is several times quicker for a page of results."""
    codecs = _field_codecs(kind)
    columns = [(attrgetter(name), codec) for name, codec in codecs.items()]

    def encode(records: Any) -> Any:
        return [_encode_all(codec, map(getter, records)) for getter, codec in columns]

    def decode(value: Any) -> Any:
        decoded = list(map(_decode_all, codecs.values(), _list(value, len(codecs))))
        if len(set(map(len, decoded))) > 1:
            raise ValueError("expected columns of one length")
        return _from_columns(kind, dict(zip(codecs, decoded, strict=True)), len(decoded[0]))

    return Codec(encode, decode)


def _from_columns(kind: Any, columns: Mapping[str, list[Any]], count: int) -> tuple[Any, ...]:
    """`count` records. Slots are filled directly, since a frozen class's `__init__` is slow."""
    if not is_dataclass(kind) or "__slots__" not in vars(kind) or hasattr(kind, "__post_init__"):
        return tuple(map(kind, *columns.values()))
    new: Callable[[Any], Any] = object.__new__
    records = tuple(map(new, repeat(kind, count)))
    for name, column in columns.items():
        deque(map(getattr(kind, name).__set__, records, column), maxlen=0)
    return records


def _fixed_tuple(codecs: list[Codec]) -> Codec:
    def encode(values: Any) -> Any:
        return [codec.encode(value) for codec, value in zip(codecs, values, strict=True)]

    def decode(values: Any) -> Any:
        pairs = zip(codecs, _list(values), strict=True)
        return tuple(codec.decode(value) for codec, value in pairs)

    return Codec(encode, decode)


def _mapping(key: Any, item: Any) -> Codec:
    """A list of keys and a list of values, since JSON's own keys can only be text."""
    key_codec, item_codec = codec_for(key), codec_for(item)

    def encode(mapping: Any) -> Any:
        return [_encode_all(key_codec, mapping), _encode_all(item_codec, mapping.values())]

    def decode(value: Any) -> Any:
        keys, items = _list(value, 2)
        return dict(zip(_decode_all(key_codec, keys), _decode_all(item_codec, items), strict=True))

    return Codec(encode, decode)


def _record(kind: Any) -> Codec:
    """A dataclass or named tuple, as the list of its fields.

    A field that holds the very object of the one before it, as grep's `lines` and a command's
    `stdout` mostly do, goes as `{}`. No other value is a JSON object.
    """
    codecs = _field_codecs(kind)
    names = list(codecs)
    repeatable = {
        name: before
        for before, name in pairwise(names)
        if codecs[name] is codecs[before] and not codecs[name].scalar_types
    }

    def encode(record: Any) -> Any:
        encoded = []
        for name, codec in codecs.items():
            value = getattr(record, name)
            repeats = name in repeatable and value is getattr(record, repeatable[name])
            encoded.append({} if repeats else codec.encode(value))
        return encoded

    def decode(values: Any) -> Any:
        decoded: dict[str, Any] = {}
        for (name, codec), value in zip(codecs.items(), _list(values), strict=True):
            try:
                repeats = name in repeatable and value == {}
                decoded[name] = decoded[repeatable[name]] if repeats else codec.decode(value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return kind(**decoded)

    return Codec(encode, decode)


def _is_record(annotation: Any) -> bool:
    return is_dataclass(annotation) or hasattr(annotation, "_fields")


def _dataclass_fields(kind: Any) -> tuple[Any, ...]:
    return fields(kind) if is_dataclass(kind) else ()


def _field_codecs(kind: Any) -> dict[str, Codec]:
    return {name: codec_for(annotation) for name, annotation in get_type_hints(kind).items()}
