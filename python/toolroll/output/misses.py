"""Explaining a search that found nothing, in words that the caller's own arguments can follow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from toolroll.results.search import Coverage, GlobResult, GrepResult, NearMiss

_HOW_TEXT_DIFFERS = {
    "literal": "as plain text",
    "regex": "as a regex",
    "case": "in another case",
    "unicode": "in another Unicode form",
    "spacing": "with other spacing or quotes",
    "multiline": "across lines",
    "word": "inside a longer word",
    "hidden": "hidden",
    "filtered": "outside the glob or type",
    "link": "behind a link",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Wording:
    """How a caller changes its search. Each is a phrase of advice, or None if it cannot."""

    literal: str | None = None
    regex: str | None = None
    case: str | None = None
    multiline: str | None = None
    word: str | None = None
    hidden: str = "give that as path"
    ignored: str = "name one as path"
    link: str = "give that as path"
    # Whether the caller's way to read a file takes an encoding.
    can_decode: bool = False


def explain(
    found: GlobResult | GrepResult,
    wording: Wording,
    *,
    pattern: str = "",
    literal: bool = False,
    globs: Sequence[str] = (),
    has_path: bool = False,
) -> str | None:
    """The nearest thing that would have matched, or else a likely slip, and what to do about it.

    `pattern` is grep's, and `globs` are those that selected the files.
    """
    near = found.near_miss
    if isinstance(found, GlobResult) or found.coverage.no_files:
        if near:
            return _near_name(near, wording, globs, is_grep=isinstance(found, GrepResult))
        if any(re.search(r",|\s\*", glob) and "{" not in glob for glob in globs):
            return "several globs go in braces: {*.c,*.h}"
        if any(re.search(r"\w\\[\w*]", glob) and "/" not in glob for glob in globs):
            return "folders are separated by /, not \\"
        is_one_filter = isinstance(found, GrepResult) and len(globs) == 1
        if is_one_filter and re.fullmatch(r"\.[a-z0-9]{1,4}", globs[0]):
            return f"for files that end so, use *{globs[0]}"
        is_relative = isinstance(found, GrepResult) and has_path and "/" in "".join(globs)
        return "it is relative to path" if is_relative else None
    if near:
        return _near_text(near, wording, literal)
    if not literal and re.search(r"[\w)]\\\|[\w(]", pattern):
        return "for alternatives write |, not \\|"
    return None


def rule_notices(coverage: Coverage) -> list[str]:
    """A notice for each way in which the ignore rules were not applied as they are written."""
    notices = []
    if coverage.rules_dropped:
        notices.append("ignore rules from above hide everything here, so they were dropped")
    if coverage.bad_rule:
        notices.append(f"the ignore rule at {coverage.bad_rule} is too long and was passed over")
    return notices


def ignored_notice(wording: Wording) -> str:
    """The notice that ignore rules left something out."""
    return f"ignored paths were skipped: {wording.ignored}"


def _near_text(near: NearMiss, wording: Wording, literal: bool) -> str:
    """The hint for a near miss in a file's content."""
    if near.reason == "binary":
        hint = f"{near.path} has it, but was skipped as binary"
        if wording.can_decode:
            hint += f": if it is text, read it with encoding={near.retry}"
        return hint
    if near.reason == "filtered":
        advice = "widen the filter"
    elif switch := getattr(wording, near.reason, None):
        advice = switch
    elif near.retry:
        advice = f"search for `{near.retry}`"
        if literal and wording.regex:
            advice = f"{wording.regex} and {advice}"
    else:
        advice = "read it"
    if near.path is None:
        return f"brackets are regex syntax: for plain text, {advice}"
    return f"{near.path}:{near.line} has it, {_HOW_TEXT_DIFFERS[near.reason]}: {advice}"


def _near_name(near: NearMiss, wording: Wording, globs: Sequence[str], *, is_grep: bool) -> str:
    """The hint for a near miss of a glob."""
    use_it = "use that as the glob" if near.retry == near.path else f"use the glob `{near.retry}`"
    match near.reason:
        case "folder" if near.retry is None:
            return f"{near.path} is a folder with no such files"
        case "folder" if [near.retry] == [f"{glob}/**" for glob in globs]:
            return "that is a folder: add /** for its files"
        case "folder":
            return f"{near.path} is a folder: {use_it}"
        case "deeper":
            return f"{near.path} is deeper down: start the glob with **/"
        case "subfolder":
            return f"{near.path} is deeper down: put **/ after the glob's last /"
        case "link":
            advice = wording.link if is_grep else "read or list it by that path"
            return f"{near.path} is a link or behind one, which walks do not follow: {advice}"
        case "hidden":
            return f"{near.path} is hidden: {wording.hidden}"
        case _:
            return f"{near.path} has the name, {_HOW_TEXT_DIFFERS[near.reason]}: {use_it}"
