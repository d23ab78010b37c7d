"""The `@tool` decorator: a typed function as a tool."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints, overload

from toolroll.concurrency import threads
from toolroll.errors import ToolError
from toolroll.output import Output
from toolroll.results import Image, ToolResult
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

P = ParamSpec("P")
R = TypeVar("R")

_NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"


class CustomTool(Generic[P, R]):
    """What `@tool` returns: pass it in `Toolkit(tools=[...])`. Calling it calls the function."""

    def __init__(
        self, function: Callable[P, R], name: str | None, description: str | None, read_only: bool
    ) -> None:
        self.__wrapped__ = function
        self.__doc__ = function.__doc__
        name = name or function.__name__
        if not re.fullmatch(_NAME, name):
            raise ValueError(f"a tool's name must match {_NAME}, unlike {name!r}")
        self.definition = Tool(
            name=name,
            description=description or inspect.getdoc(function) or name,
            arguments=_arguments_of(function),
            run=self._run,
            effect="read" if read_only else "run",
            source="custom",
        )

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__wrapped__(*args, **kwargs)

    def _run(self, call: Call, args: Arguments) -> Output:
        fields = type(args).model_fields.items()
        named = {str(field.alias): getattr(args, key) for key, field in fields}
        function: Callable[..., Any] = self.__wrapped__
        return _output(threads.await_if_needed(function(**named)))


@overload
def tool(function: Callable[P, R], /) -> CustomTool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, read_only: bool = False
) -> Callable[[Callable[P, R]], CustomTool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
) -> CustomTool[P, R] | Callable[[Callable[P, R]], CustomTool[P, R]]:
    """Makes a tool of a sync or async function, from its signature and docstring.

    It may return text, an `Image`, a `ToolResult` or anything JSON-able, and raise `ToolError`.
    Calls go through `approve` unless it is `read_only`.
    """
    if function is None:
        return lambda function: CustomTool(function, name, description, read_only)
    return CustomTool(function, name, description, read_only)


def _arguments_of(function: Callable[..., Any]) -> type[Arguments]:
    """An arguments model with a field for each of the function's parameters."""
    from typing import Annotated

    from pydantic import Field, create_model

    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    # Fields are numbered and aliased, since a parameter may be named like a member of BaseModel.
    for number, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"a tool's parameters must be passable by name, unlike {parameter}")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[f"argument_{number}"] = (Annotated[hints.get(name, Any), Field(alias=name)], default)
    model = create_model("Arguments", __base__=Arguments, **fields)
    # An empty value must not turn into a default that is something else.
    model.keep_empty = frozenset(k for k, f in model.model_fields.items() if f.default is not None)
    return model


def _output(value: Any) -> Output:
    """What a custom tool returned, as an `Output`."""
    if isinstance(value, ToolResult):
        if value.is_error:
            raise ToolError(value.error or "internal", value.text)  # type: ignore[arg-type]
        return Output(value.text, (), dict(value.metadata), value.data, value.images)
    if isinstance(value, Image):
        return Output(value.media_type, data=value, images=(value,))
    if value is None or isinstance(value, str):
        return Output(value or "", () if value else ("done",), data=value)
    from pydantic_core import to_json

    return Output(to_json(value, fallback=str, bytes_mode="base64").decode(), data=value)
