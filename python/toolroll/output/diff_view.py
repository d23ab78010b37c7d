"""Rendering the diff of a change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from toolroll.output import Output, RenderContext
from toolroll.output.budget import fit_rows
from toolroll.results.changes import ChangeResult

_DIFF_BYTES = 8000
_DIFF_LINE_CHARS = 300
_MAX_FILE_NOTICES = 30


def with_diff(
    call: RenderContext, summary: str, result: ChangeResult, notices: Sequence[str]
) -> Output:
    """`summary`, then as much of the diff as is worth its tokens."""
    budget = min(call.budget, _DIFF_BYTES)
    diff = result.diff_as_read
    rows, clipped = [summary], [False]
    size = 0
    for row, was_clipped in _rows(diff):
        rows.append(row)
        clipped.append(was_clipped)
        size += len(row) + 1
        if size > budget:
            break
    total = diff.count("\n") + 1

    def all_notices(shown: int) -> list[str]:
        if shown < total:
            return [*notices, f"diff cut: {total - shown} more lines; the whole change was made"]
        return [*notices, "long diff lines cut"] if any(clipped) else list(notices)

    shown = fit_rows(rows, budget, all_notices)
    return Output(
        "\n".join(rows[:shown]), all_notices(shown), truncated=shown < total or any(clipped)
    )


def file_notices(result: ChangeResult) -> list[str]:
    """The notices of a change's files. Of too many, those of the files with the most come first."""
    if len(notices := result.notices) <= _MAX_FILE_NOTICES:
        return list(notices)
    files = sorted(result.files, key=lambda file: -len(file.notices))
    shown = replace(result, files=tuple(files)).notices[:_MAX_FILE_NOTICES]
    return [*shown, f"{len(notices) - len(shown)} more notices left out"]


def _rows(diff: str) -> Iterator[tuple[str, bool]]:
    """Each line of a diff as read would show it, and whether it was cut.

    A long removed line and the added line after it are both cut to where they start to differ.
    """
    at = focus = 0
    while at < len(diff):
        end = diff.index("\n", at)
        row = diff[at:end].removesuffix("\r")
        at = end + 1
        if len(row) <= _DIFF_LINE_CHARS:
            yield row, False
            continue
        if row[0] == "-":
            partner = diff.find("\n+", end) + 2
            focus = (
                _common_prefix_length(row[1:], diff[partner : partner + len(row)])
                if partner > 1
                else 0
            )
        start = 1 if row[0] == " " else max(focus - _DIFF_LINE_CHARS // 4, 1)
        stop = start + _DIFF_LINE_CHARS
        before = "..." if start > 1 else ""
        after = "..." if stop < len(row) else ""
        yield f"{row[0]}{before}{row[start:stop]}{after}", True


def _common_prefix_length(a: str, b: str, block: int = 4096) -> int:
    """How many characters `a` and `b` start with in common, found a block at a time."""
    at = 0
    while at < len(a) and a[at : at + block] == b[at : at + block]:
        at += block
    while at < len(a) and a[at] == b[at : at + 1]:
        at += 1
    return at
