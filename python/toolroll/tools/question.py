"""The question tool. It keeps no state: a suspension's id is a hash of the questions."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from toolroll.errors import ToolError
from toolroll.output import Output
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

MAX_QUESTIONS = 20
MAX_OPTIONS = 50
MAX_CHARS = 4000

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CHARS)]


def _option(given: Any) -> Any:
    """An option as text. Models also send numbers, and objects with a label and description."""
    if isinstance(given, Mapping) and "label" in given and set(given) <= {"label", "description"}:
        parts = [given["label"], given.get("description") or ""]
        if all(isinstance(part, str) for part in parts):
            return ": ".join(filter(None, parts))
    return str(given) if type(given) in (int, float) else given


def _question(given: Any) -> Any:
    return {"question": given} if isinstance(given, str) else given


class Question(Arguments):
    spellings = {
        "question": ("text", "prompt"),
        "options": ("choices",),
        "multiple": ("multi_select",),
    }

    question: _Text
    header: _Text | None = Field(None, description="A short label")
    options: list[Annotated[_Text, BeforeValidator(_option)]] = Field([], max_length=MAX_OPTIONS)
    multiple: bool = Field(False, description="Several options may be chosen")


class QuestionArguments(Arguments):
    spellings = {"questions": ("question",)}

    questions: list[Annotated[Question, BeforeValidator(_question)]] = Field(
        min_length=1, max_length=MAX_QUESTIONS
    )


DESCRIPTION = "Ask the user and wait for the answer. Use it for what you cannot find out yourself."


def run(call: Call, args: QuestionArguments) -> Output:
    """Suspends with the questions, or resumes with the host's answer.

    `data` is the pending request on the first call, and the answer's data on the second.
    """
    questions = [question.model_dump(exclude_defaults=True) for question in args.questions]
    # Hosts store this id between processes, so how it is made must not change.
    digest = hashlib.sha256(json.dumps(questions, sort_keys=True).encode()).hexdigest()
    pending_id = f"question-{digest[:16]}"
    if call.answer is not None:
        return _resume(call.answer, pending_id)
    prompt = "\n".join(map(_prompt, args.questions))
    data = {"questions": questions}
    pending = {"id": pending_id, "kind": "question", "prompt": prompt, "data": data}
    return Output(
        prompt,
        ["not answered yet: put this to the user and end your turn"],
        {"pending": pending},
        pending,
    )


def _prompt(question: Question) -> str:
    options = f" (options: {', '.join(question.options)})" if question.options else ""
    return question.question + options


def _resume(answer: Mapping[str, Any], pending_id: str) -> Output:
    """The result for the host's answer, which must be to these questions."""
    if not isinstance(answer, Mapping) or not isinstance(answer.get("ok"), bool):
        raise _unusable("it needs an id, ok as true or false, and data")
    if answer.get("id") != pending_id:
        raise _unusable("its id belongs to other questions")
    if not answer["ok"]:
        reason = answer.get("reason")
        why = f" ({reason[:MAX_CHARS]})" if reason and isinstance(reason, str) else ""
        raise ToolError("denied", f"The user declined to answer{why}. Go on without it.")
    if "data" not in answer:
        raise _unusable("it has no data")
    try:
        text = json.dumps(answer["data"], ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise _unusable("its data is not JSON") from None
    return Output(text, data=answer["data"])


def _unusable(reason: str) -> ToolError:
    return ToolError("invalid_input", f"The answer cannot be used: {reason}. Ask again.")


TOOL = Tool(
    name="question", description=DESCRIPTION, arguments=QuestionArguments, run=run, effect="read"
)
