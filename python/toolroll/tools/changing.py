"""What every tool that changes files shares: approval, read-before-write, and showing a diff."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from toolroll.config import Config
from toolroll.results.changes import ChangeResult
from toolroll.tools import paging
from toolroll.tools.declaration import A, Call, Output, Proposal, Tool

if TYPE_CHECKING:
    from toolroll.changes.planning import Recipe

_DIFF_BYTES = 8000
_DIFF_LINE_CHARS = 300


def change_tool(
    *,
    name: str,
    description: str | Callable[[Config], str],
    arguments: type[A],
    recipe: "Callable[[A], Recipe]",
    render: Callable[[Call, A, ChangeResult], Output],
) -> Tool[A]:
    """A tool that makes the change `recipe(args)`.

    `render` gives the text. The typed result, `diff`, `paths` and what changed are filled in.
    """

    def finish(call: Call, args: A, result: ChangeResult) -> Output:
        output = render(call, args, result)
        output.metadata = {"diff": result.diff, "paths": list(result.paths), **output.metadata}
        output.data, output.changed = result, result.paths
        return output

    def run(call: Call, args: A) -> Output:
        read = call.config.require_read_before_write
        return finish(call, args, call.workspace._changer.change(recipe(args), require_read=read))

    def propose(call: Call, args: A) -> Proposal:
        read = call.config.require_read_before_write
        planned, apply = call.workspace._changer.propose(recipe(args), require_read=read)
        return Proposal(planned.diff, lambda: finish(call, args, apply()))

    return Tool(
        name=name,
        description=description,
        arguments=arguments,
        run=run,
        propose=propose,
        effect="write",
    )


def with_diff(call: Call, summary: str, result: ChangeResult, notices: Sequence[str]) -> Output:
    """`summary`, then as much of the diff as is worth its tokens."""
    budget = min(call.budget, _DIFF_BYTES)
    rows, clipped = [summary], [False]
    size = 0
    for row, was_clipped in _rows(result.diff):
        rows.append(row)
        clipped.append(was_clipped)
        if (size := size + len(row) + 1) > budget:
            break
    total = result.diff.count("\n") + 1

    def said(shown: int) -> list[str]:
        if shown < total:
            return [*notices, f"diff cut: {total - shown} more lines; the whole change was made"]
        return [*notices, "long diff lines cut"] if any(clipped) else list(notices)

    shown = paging.fit(rows, budget, said)
    return Output("\n".join(rows[:shown]), said(shown), truncated=shown < total or any(clipped))


def _rows(diff: str) -> Iterator[tuple[str, bool]]:
    """Lines as read would show them; a long one is cut to where it differs from its partner."""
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
            focus = _shared(row[1:], diff[partner : partner + len(row)]) if partner > 1 else 0
        start = 1 if row[0] == " " else max(focus - _DIFF_LINE_CHARS // 4, 1)
        stop = start + _DIFF_LINE_CHARS
        yield row[0] + "..." * (start > 1) + row[start:stop] + "..." * (stop < len(row)), True


def _shared(a: str, b: str, block: int = 4096) -> int:
    """The length of the common prefix."""
    at = 0
    while at < len(a) and a[at : at + block] == b[at : at + block]:
        at += block
    while at < len(a) and a[at] == b[at : at + 1]:
        at += 1
    return at
