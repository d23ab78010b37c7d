"""Parsing ripgrep's command-line flags, which `code_search` takes as one string."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from toolroll.errors import ToolError
from toolroll.results.search import GrepMode

_MAX_NUMBER = {"max_depth": 1000, "context": 1000, "before": 1000, "after": 1000}
_MAX_SHOWN_CHARS = 80
# shlex takes quadratic time over one word.
_MAX_CHARS = 100_000


@dataclass
class Flags:
    """What the flags ask of a search."""

    case: Literal["sensitive", "ignore", "smart"] = "sensitive"
    boundary: Literal["word", "line"] | None = None
    mode: GrepMode = "content"
    literal: bool = False
    invert: bool = False
    multiline: bool = False
    dotall: bool = False
    hidden: bool = False
    ignored: bool = False
    unrestricted: int = 0
    context: int = 0
    before: int | None = None
    after: int | None = None
    max_count: int | None = None
    max_depth: int | None = None
    patterns: list[str] = field(default_factory=list)
    globs: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    types_not: list[str] = field(default_factory=list)

    def regex(self, pattern: str) -> tuple[str, bool]:
        """One regex for `pattern` and each `-e`, and whether it is to ignore case."""
        parts = [pattern, *self.patterns] if pattern or not self.patterns else self.patterns
        if self.literal:
            parts = [re.sub(r"[][\\.+*?()|{}^$]", r"\\\g<0>", part) for part in parts]
        regex = parts[0] if len(parts) == 1 else "|".join(f"(?:{part})" for part in parts)
        lower = self.case == "smart" and _is_lower_case(regex)
        if self.boundary == "line":
            regex = f"^(?:{regex})$"
        if self.dotall and self.multiline:
            regex = f"(?s){regex}"
        return regex, self.case == "ignore" or lower


def _spelled(table: dict[str, Any]) -> dict[str, Any]:
    """`table` with an entry for each of the space-separated names in its keys."""
    return {name: meaning for names, meaning in table.items() for name in names.split()}


_SWITCHES = _spelled(
    {
        "-i --ignore-case": {"case": "ignore"},
        "-s --case-sensitive": {"case": "sensitive"},
        "-S --smart-case": {"case": "smart"},
        "-w --word-regexp": {"boundary": "word"},
        "-x --line-regexp": {"boundary": "line"},
        "-l --files-with-matches": {"mode": "files"},
        "-c --count": {"mode": "count"},
        "-F --fixed-strings": {"literal": True},
        "-v --invert-match": {"invert": True},
        "-U --multiline": {"multiline": True},
        "--multiline-dotall": {"dotall": True},
        "-. --hidden": {"hidden": True},
        "--no-hidden": {"hidden": False},
        "--no-ignore": {"ignored": True},
        # What these ask for is always so.
        "-n --line-number -H --with-filename --no-heading -P --pcre2 --crlf --no-config": {},
    }
)
_NUMBERS = _spelled(
    {
        "-A --after-context": "after",
        "-B --before-context": "before",
        "-C --context": "context",
        "-m --max-count": "max_count",
        "-d --max-depth": "max_depth",
    }
)
_LISTS = _spelled(
    {
        "-e --regexp": "patterns",
        "-g --glob": "globs",
        "-t --type": "types",
        "-T --type-not": "types_not",
    }
)
_CHOICES = {"--color": ("never", "auto"), "--sort": ("path", "none")}
_VALUED = {*_NUMBERS, *_LISTS, *_CHOICES}
_SUPPORTED = "-i -s -S -F -w -x -v -U -A -B -C -m -d -e -g -t -T -l -c -n -u --hidden --no-ignore"


def parse(text: str) -> Flags:
    """The flags in `text`. Words are split and quoted as in a shell; nothing is expanded."""
    if not isinstance(text, str) or len(text) > _MAX_CHARS:
        raise ToolError(
            "invalid_input", f"flags must be a string of up to {_MAX_CHARS} characters."
        )
    flags = Flags()
    for name, value in _pairs(text):
        if value is not None:
            _take_value(flags, name, value)
        elif name in ("-u", "--unrestricted"):
            _unrestrict(flags)
        elif name in _SWITCHES:
            vars(flags).update(_SWITCHES[name])
        else:
            raise _unsupported(name)
    return flags


def _pairs(text: str) -> Iterator[tuple[str, str | None]]:
    """Each flag and its value, from `--glob x`, `--glob=x`, `-g x`, `-gx`, `-g=x` and `-igx`."""
    try:
        words = iter(shlex.split(text))
    except ValueError as error:
        raise ToolError("invalid_input", f"flags cannot be split into words: {error}.") from None
    for word in words:
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            if equals:
                yield name, value
            else:
                yield name, _next(words, name) if name in _VALUED else None
        elif word.startswith("-") and word != "-":
            for at, letter in enumerate(word[1:], 2):
                if (name := f"-{letter}") in _VALUED:
                    yield name, word[at:].removeprefix("=") if word[at:] else _next(words, name)
                    break
                yield name, None
        else:
            advice = "Give a folder as cwd, and put -g before each glob."
            raise ToolError("invalid_input", f"{word[:_MAX_SHOWN_CHARS]!r} is not a flag. {advice}")


def _next(words: Iterator[str], name: str) -> str:
    if (value := next(words, None)) is None:
        raise ToolError("invalid_input", f"The flag {name} needs a value.")
    return value


def _take_value(flags: Flags, name: str, value: str) -> None:
    if name in _LISTS:
        getattr(flags, _LISTS[name]).append(value)
    elif name in _NUMBERS:
        least = 1 if _NUMBERS[name].startswith("max_") else 0
        most = _MAX_NUMBER.get(_NUMBERS[name], 999_999_999)
        if not (re.fullmatch("[0-9]{1,9}", value) and least <= int(value) <= most):
            message = f"The flag {name} takes a number from {least} to {most}."
            raise ToolError("invalid_input", message)
        setattr(flags, _NUMBERS[name], int(value))
    elif value not in _CHOICES.get(name, ()):
        raise _unsupported(f"{name}={value}")


def _unrestrict(flags: Flags) -> None:
    """Applies one `-u`: the first lifts the ignore rules, the second adds hidden files."""
    flags.unrestricted += 1
    if flags.unrestricted > 2:
        raise _unsupported("-uuu")
    flags.ignored = True
    flags.hidden |= flags.unrestricted == 2


def _unsupported(name: str) -> ToolError:
    shown = name[:_MAX_SHOWN_CHARS]
    return ToolError("invalid_input", f"The flag {shown} is not supported. These are: {_SUPPORTED}")


def _is_lower_case(regex: str) -> bool:
    """Whether `regex` has no capitals, for smart case.

    Escapes, named classes, inline flags and the names of groups do not count as its text.
    """
    syntax = r"\\[pP](?:\{[^}]*\}|.)|\\x\w\w|\\.|\(\?P?<\w+>|\(\?[a-zA-Z-]+[:)]"
    return not any(character.isupper() for character in re.sub(syntax, "", regex))
