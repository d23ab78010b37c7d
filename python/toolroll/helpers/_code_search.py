"""`code_search`: grep with ripgrep's flags, in the form and with the caps that Codebuff has."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from toolroll.config import StrPath
from toolroll.helpers import workspaces
from toolroll.helpers._reply import Reply, Value, reply, require_counts, seconds
from toolroll.helpers._ripgrep_flags import Flags, parse
from toolroll.output import misses
from toolroll.output.budget import fit_rows
from toolroll.output.matches import cap_per_file, file_rows, format_line, rows_with_context
from toolroll.results.search import GrepResult

_LINE_CHARS = 2000
_NAMED_FILES = 5
# Text is gathered in bytes, and some of it only to learn that a file has more matches.
_BYTES_PER_CHAR = 8
# Codebuff searches these, though ripgrep takes them as hidden.
_SETTINGS_FOLDERS = (".agents", ".circleci", ".claude", ".github", ".gitlab", ".husky")
_WORDING = misses.Wording(
    literal="add -F",
    regex="drop -F",
    case="add -i",
    multiline="add -U",
    word="drop -w",
    hidden="add --hidden",
    ignored="--no-ignore adds them",
    link="give that as cwd",
)


@dataclass(frozen=True)
class _Caps:
    """The most matches for a file and in all, and the most characters of output."""

    per_file: int
    total: int
    chars: int


def code_search(
    project_path: StrPath,
    pattern: str,
    *,
    flags: str | None = None,
    cwd: StrPath | None = None,
    max_results: int = 15,
    global_max_results: int = 250,
    max_output_string_length: int = 20_000,
    timeout_seconds: float = 10,
    logger: Any = None,
    fs: Any = None,
) -> Reply:
    """`{stdout, message}`, with `path:line:text` rows whose paths are relative to the project.

    `flags` are ripgrep's. `max_results` is per file. A last line in brackets tells of each cap that
    left something out. After a timeout there is an `errorMessage`, and what was found by then.
    """

    def work() -> Value:
        require_counts(
            max_results=max_results,
            global_max_results=global_max_results,
            max_output_string_length=max_output_string_length,
        )
        asked = parse(flags or "")
        caps = _Caps(max_results, global_max_results, max_output_string_length)
        workspace = workspaces.project(project_path, fs, seconds=seconds(timeout_seconds))
        found = _search(partial(workspace.grep, path=cwd), pattern, asked, caps)
        value = _value(found, asked, caps)
        for notice in _explanations(found, pattern, asked, has_cwd=bool(cwd)):
            value["message"] += f" [{notice}]"
        if found.coverage.timed_out:
            timeout_notice = (
                f"The search timed out after {timeout_seconds:g} seconds and is incomplete."
            )
            value["errorMessage"] = f"{timeout_notice} Narrow it with cwd or -g."
        return value

    output = reply(work)
    if debug := getattr(logger, "debug", None):
        value = output[0]["value"]
        outcome = value.get("errorMessage") or value["message"]
        debug(f"code_search for {pattern!r} with flags {flags!r}: {outcome}")
    return output


def _search(grep: Callable[..., GrepResult], pattern: str, flags: Flags, caps: _Caps) -> GrepResult:
    """Runs the search that `flags` describe. `-T` takes an extra one, for the names to omit."""
    regex, ignore_case = flags.regex(pattern)
    grep = partial(
        grep,
        regex,
        ignore_case=ignore_case,
        word=flags.boundary == "word",
        invert=flags.invert,
        multiline=flags.multiline,
        include_ignored=flags.ignored,
    )
    globs = _globs(flags)
    if flags.types_not:
        # A type goes by the file's name alone.
        unwanted = grep(glob=globs, types=flags.types_not, mode="files")
        if unwanted.coverage.timed_out:
            return replace(unwanted, counts={})
        names = {path.rpartition("/")[2] for path in unwanted.paths}
        globs += ["!" + re.sub(r"[][*?{}!,]|\\(?!x)", r"\\\g<0>", name) for name in names]
    grep = partial(grep, glob=globs, types=flags.types, mode=flags.mode)
    if flags.mode != "content":
        return grep(limit=caps.total, max_per_file=flags.max_count)
    return grep(
        context=flags.context,
        before=flags.before,
        after=flags.after,
        # One more from each file shows whether its cap left anything out.
        max_per_file=min(caps.per_file + 1, flags.max_count or caps.per_file + 1),
        limit=caps.total + caps.total // caps.per_file,
        width=min(_LINE_CHARS, caps.chars // 2 + 1),
        max_bytes=caps.chars * _BYTES_PER_CHAR,
    )


def _globs(flags: Flags) -> list[str]:
    """The search's globs, with those that stand for the hidden-file rule and `--max-depth`.

    The last to match decides, so `-g` brings a hidden file back, as it does in ripgrep.
    """
    globs = list(flags.globs)
    if not flags.hidden:
        everything = ["*"] if all(glob.startswith("!") for glob in globs) else []
        globs[:0] = [*everything, "!.*", *(f"./{name}" for name in _SETTINGS_FOLDERS)]
    if flags.max_depth:
        globs.append("!./" + "*/" * flags.max_depth)
    return globs


def _value(found: GrepResult, flags: Flags, caps: _Caps) -> Value:
    """The reply's fields: the rows that fit, and a notice for each cap that was reached."""
    rows, capped = _rows(found, flags, caps)
    noun = "match(es)" if flags.mode == "content" else "file(s)"
    more = len(rows) > caps.total or (found.truncated and not found.coverage.timed_out)
    rows = rows[: caps.total]

    def notices_for(shown: int) -> list[str]:
        notices = []
        if paths := [path for row, path in capped if row < shown]:
            named = ", ".join(paths[:_NAMED_FILES])
            if len(paths) > _NAMED_FILES:
                named += ", ..."
            notices.append(f"Results limited to {caps.per_file} per file in: {named}")
        if more and shown == caps.total:
            notices.append(f"Global limit of {caps.total} results reached; more exist")
        elif more or shown < len(rows):
            notices.append(f"Output truncated at {caps.chars} characters; more exist")
        return notices

    shown = fit_rows(rows, caps.chars, notices_for, measure=len, at_least=0)
    notices = [f"[{notice}]" for notice in notices_for(shown)]
    text = "\n".join(rows[:shown])
    if rows and not shown:
        room = caps.chars - len(notices[0]) - 1
        if room > 0:
            text, shown = rows[0][:room], 1
    whole = not (notices or found.coverage.timed_out or found.coverage.skipped)
    rest = "more exist" if notices else "there may be more"
    value = {
        "stdout": "\n".join(filter(None, [text, *notices]))[: caps.chars],
        "message": f"Found {shown} {noun}." if whole else f"Showing {shown} {noun}; {rest}.",
    }
    if found.coverage.skipped:
        value["stderr"] = f"{found.coverage.skipped} not searched, {found.coverage.skip_reason}"
    return value


def _explanations(found: GrepResult, pattern: str, flags: Flags, *, has_cwd: bool) -> list[str]:
    """Why nothing was found, and what became of the ignore rules, in terms of ripgrep's flags."""
    near = found.near_miss
    # Here the hidden-file rule is made of globs, and flags are written into the regex.
    if near and near.path and not flags.hidden and _is_hidden(near.path):
        is_only_cause = near.reason == "filtered" and not (flags.globs or flags.types)
        near = replace(near, reason="hidden") if is_only_cause else None
    elif near and near.reason == "literal" and flags.regex(pattern)[0] != pattern:
        near = None
    notices = misses.rule_notices(found.coverage)
    if found.coverage.ignored:
        notices.append(misses.ignored_notice(_WORDING))
    if found.counts:
        return notices
    hint = misses.explain(
        replace(found, near_miss=near),
        _WORDING,
        pattern=pattern,
        literal=flags.literal,
        globs=flags.globs,
        has_path=has_cwd,
    )
    return [hint, *notices] if hint else notices


def _is_hidden(path: str) -> bool:
    return any(name.startswith(".") for name in path.split("/"))


def _rows(found: GrepResult, flags: Flags, caps: _Caps) -> tuple[list[str], list[tuple[int, str]]]:
    """A row for each result, and each file that has more with the index of its last row."""
    if flags.mode != "content":
        return file_rows(found, flags.mode), []
    after = flags.context if flags.after is None else flags.after
    lines, capped = cap_per_file(found, caps.per_file, after=after)
    if after or (flags.context if flags.before is None else flags.before):
        kept = replace(found, lines=tuple(lines))
        return rows_with_context(kept, caps.chars // 4, format_line), capped
    return [*map(format_line, lines)], capped
