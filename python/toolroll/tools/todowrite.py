"""The todowrite tool."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from toolroll.errors import ToolError
from toolroll.output import Output
from toolroll.results.extras import Todo, TodoStatus
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

MAX_TODOS = 200
MAX_CHARS = 2000
_STATUS_CHARS = 20

_MARKS = {"pending": " ", "in_progress": "~", "completed": "x", "cancelled": "-"}
_SYNONYMS = {
    "todo": "pending",
    "not_started": "pending",
    "false": "pending",
    "doing": "in_progress",
    "inprogress": "in_progress",
    "done": "completed",
    "complete": "completed",
    "true": "completed",
    "canceled": "cancelled",
}


def _status(given: Any) -> Any:
    """A status in toolroll's spelling, from a synonym or a boolean."""
    if not isinstance(given, str | bool):
        return given
    word = str(given)[:_STATUS_CHARS].lower().replace("-", "_").replace(" ", "_")
    return _SYNONYMS.get(word, word)


def _item(given: Any) -> Any:
    return {"text": given} if isinstance(given, str) else given


class TodoItem(Arguments):
    spellings = {"text": ("content", "title", "task"), "status": ("completed", "done")}

    id: str | None = Field(None, max_length=MAX_CHARS, coerce_numbers_to_str=True)
    text: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CHARS)
    ]
    status: Annotated[TodoStatus, BeforeValidator(_status)] = "pending"


class TodowriteArguments(Arguments):
    todos: list[Annotated[TodoItem, BeforeValidator(_item)]] = Field(max_length=MAX_TODOS)


DESCRIPTION = "Replace your todo list, which the user can see. Send the whole list each time."


def run(call: Call, args: TodowriteArguments) -> Output:
    return store(call, (Todo(item.text, item.status, item.id) for item in args.todos))


def store(call: Call, items: Iterable[Todo]) -> Output:
    """Makes `items` the toolkit's list, and renders it one to a line."""
    todos = tuple(items)
    ids = Counter(todo.id for todo in todos if todo.id is not None)
    if repeated := [name for name, count in ids.items() if count > 1]:
        message = f"Two todos have the id {repeated[0][:40]!r}. Give each its own."
        raise ToolError("invalid_input", message)
    call.state["todos"] = todos
    text = "\n".join(f"[{_MARKS[todo.status]}] {' '.join(todo.text.split())}" for todo in todos)
    return Output(text, () if todos else ["no todos"], {"count": len(todos)}, todos)


TOOL = Tool(
    name="todowrite", description=DESCRIPTION, arguments=TodowriteArguments, run=run, effect="note"
)
