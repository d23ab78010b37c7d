"""What the arguments of searches share: lists for strings, other tools' switches, and advice."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema, model_validator

from toolroll.output import misses
from toolroll.results.search import GlobResult, GrepResult
from toolroll.tools.arguments import Arguments, parse_json, spelling_key

# Other tools' switches, after `spelling_key`: our argument, its value when the
# switch is on, and its value when it is off. None sets nothing.
_SWITCHES: dict[str, tuple[str, Any, Any]] = {
    **dict.fromkeys(("casesensitive", "matchcase", "s"), ("ignore_case", False, True)),
    **dict.fromkeys(("isregex", "isregexp", "useregex", "regex"), ("literal", False, True)),
    **dict.fromkeys(("l", "fileswithmatches", "filesonly", "namesonly"), ("mode", "files", None)),
    **dict.fromkeys(("c", "count", "countonly"), ("mode", "count", None)),
    **dict.fromkeys(("respectgitignore", "gitignore"), ("include_ignored", False, True)),
    "excludehidden": ("include_hidden", False, True),
    "sortbymtime": ("sort", "mtime", None),
    # Lines are always numbered.
    **dict.fromkeys(("n", "linenumber", "linenumbers", "showlinenumbers"), ("mode", None, None)),
}
_EXCLUDES = ("exclude", "excludes", "excludepattern", "excludepatterns", "excludeglob", "ignore")


def _one_or_more(given: Any) -> str | list[str]:
    """`given`, if it is a string or a list of strings. A list may come as JSON in a string."""
    if isinstance(given, str):
        if not given.startswith('["'):
            return given
        with suppress(ValueError):
            return _one_or_more(parse_json(given))
        return given
    if isinstance(given, list | tuple) and all(isinstance(item, str) for item in given):
        return list(given)
    raise ValueError("Input should be a valid string")


# Models often send a list where the schema says string. A union would cost tokens in every request.
OneOrMore = Annotated[
    str | list[str], PlainValidator(_one_or_more), WithJsonSchema({"type": "string"})
]


def as_list(value: str | list[str] | None) -> list[str]:
    """The strings of an argument that takes one or more."""
    return [value] if isinstance(value, str) else value or []


def explain_miss(
    found: GlobResult | GrepResult, args: Arguments, *, can_decode: bool = False
) -> str | None:
    """The hint for a search that found nothing, by the arguments that its tool has.

    `can_decode` says that the read tool beside it takes an encoding.
    """
    given = args.__dict__
    is_grep = isinstance(found, GrepResult)
    return misses.explain(
        found,
        _wording(type(args), can_decode),
        pattern=given["pattern"] if is_grep else "",
        literal=given.get("literal", False),
        globs=as_list(given.get("glob" if is_grep else "pattern")),
        has_path=bool(given.get("path")),
    )


@cache
def _wording(model: type[Arguments], can_decode: bool) -> misses.Wording:
    """Advice that uses the switches of `model`, under the names that it gives them."""

    def switch(field: str, value: str = "true") -> str | None:
        info = model.model_fields.get(field)
        return f"set {info.alias or field}={value}" if info else None

    return misses.Wording(
        literal=switch("literal"),
        regex=switch("literal", "false"),
        case=switch("ignore_case"),
        multiline=switch("multiline"),
        hidden=switch("include_hidden") or "give that as path",
        can_decode=can_decode,
    )


class SearchArguments(Arguments):
    """The base of a search's arguments, which also translates other tools' switches.

    A spelling only renames an argument. These change its value too: `case_sensitive=false` becomes
    `ignore_case=true`, and `exclude` becomes negated globs.
    """

    @model_validator(mode="before")
    @classmethod
    def _translate(cls, given: Any) -> Any:
        """`given` with our arguments in place of other tools' switches and exclusions."""
        fields = cls.model_fields
        if not isinstance(given, Mapping) or given.keys() <= fields.keys():
            return given
        kept = {}
        implied = {}
        excluded = []
        for name, value in given.items():
            key = spelling_key(str(name))
            if name in fields:
                kept[name] = value
            elif key in _SWITCHES and (switch := _boolean(value)) is not None:
                field, when_on, when_off = _SWITCHES[key]
                meant = when_on if switch else when_off
                if field not in fields:
                    kept[name] = value
                elif meant is not None:
                    implied[field] = meant
            elif key == "headlimit" and value in (0, "0"):
                continue  # Elsewhere it means no limit. Ours holds, and says if more exist.
            elif key in _EXCLUDES and value and isinstance(value, str | list):
                excluded += as_list(_one_or_more(value))
            else:
                kept[name] = value
        if excluded:
            cls._exclude(kept, excluded)
        return {**implied, **kept}

    @classmethod
    def _exclude(cls, given: dict[str, Any], excluded: list[str]) -> None:
        """Adds `excluded`, negated, to the globs in `given`, under whichever name those came."""
        field = "glob" if "glob" in cls.model_fields else "pattern"
        names = {field, "include", "filepattern", "globpattern", *cls.spellings.get(field, ())}
        for name in given:
            if spelling_key(str(name)) in names:
                field = name
        globs = as_list(_one_or_more(given.get(field) or []))
        given[field] = [*globs, *(f"!{glob.removeprefix('!')}" for glob in excluded)]


def _boolean(value: Any) -> bool | None:
    """`value` as a switch, if it is one. A number is not: `-C` and `-c` have the same key."""
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower())
    return value if isinstance(value, bool) else None
