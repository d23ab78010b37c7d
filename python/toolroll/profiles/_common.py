"""What every profile uses to declare its tools and to share out a call's budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic.json_schema import SkipJsonSchema

from toolroll.output import Output
from toolroll.output.budget import size
from toolroll.profiles import Profile
from toolroll.tools.definition import Call, Tool

T = TypeVar("T")

# An argument that a system lacks but that a notice or an error may name as the next step.
Unadvertised = Annotated[T, SkipJsonSchema()]


def profile_of(
    tools: Sequence[Tool[Any]], *, read_only: Sequence[str], coding: Sequence[str], **fields: Any
) -> Profile:
    """A profile that offers all of `tools` by default, in their order."""
    by_name = {tool.name: tool for tool in tools}
    names = tuple(by_name)
    sets = {"read_only": read_only, "coding": coding, "default": names, "all": names}
    return Profile(sets=sets, load=by_name.__getitem__, **fields)


def with_budget(call: Call, budget: int) -> Call:
    """`call` with no more than `budget` bytes to fill."""
    return replace(call, budget=max(min(budget, call.budget), 1))


def with_header(
    call: Call, most: int, header: Callable[[int], str], render: Callable[[Call], Output]
) -> Output:
    """Up to `most` rows below a line that counts those shown. No rows have no header."""
    output = render(with_budget(call, call.budget - size(header(most)) - 1))
    if shown := output.metadata["count"]:
        output.text = f"{header(shown)}\n{output.text}"
    return output
