"""The write tool."""

from toolroll.output import Output
from toolroll.output.words import counted
from toolroll.requests import WriteFile
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool


class WriteArguments(Arguments):
    path: str
    content: str


class EncodedWriteArguments(WriteArguments):
    encoding: str | None = None


DESCRIPTION = "Create a file, with its folders, or replace all of its content."


def run(call: Call, args: EncodedWriteArguments) -> Output:
    file = call.change(WriteFile(args.path, args.content, encoding=args.encoding)).files[0]
    verb = "Created" if file.action == "added" else "Replaced"
    text = f"{verb} {file.path}: {counted(file.size, 'byte')}"
    same = "unchanged: it already had this text, and a file keeps its line endings"
    return Output(text, [*file.notices] if file.changed else [same, *file.notices])


TOOL = Tool(
    name="write",
    description=DESCRIPTION,
    arguments=EncodedWriteArguments,
    run=run,
    effect="write",
    operation="write",
)
