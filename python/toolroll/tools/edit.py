"""The edit tool."""

from pydantic import Field

from toolroll.output import Output, compact
from toolroll.output.diff_view import with_diff
from toolroll.output.words import counted
from toolroll.requests import Edit, EditFile
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool
from toolroll.workspace import choose_edits


class Replacement(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False

    def as_edit(self) -> Edit:
        return Edit(self.old_string, self.new_string, self.replace_all)


class EditArguments(Arguments):
    spellings = {"edits": ("replacements",)}
    keep_empty = frozenset({"old_string", "new_string"})

    path: str
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool = False
    edits: list[Replacement] | None = Field(
        None, description="Instead of those three: several replacements, in order, all or none"
    )
    encoding: str | None = None


DESCRIPTION = (
    "Replace text in a file. old_string must occur once, unless replace_all; "
    "copy it from read, without the line numbers."
)


def run(call: Call, args: EditArguments) -> Output:
    listed = [replacement.as_edit() for replacement in args.edits or ()]
    edits = choose_edits(args.old_string, args.new_string, args.replace_all, listed)
    result = call.change(EditFile(args.path, edits, encoding=args.encoding))
    file = result.files[0]
    count = counted(file.replacements, "replacement")
    same = f"Unchanged: {file.path} already has the new text"
    summary = f"Edited {file.path}: {count}" if file.changed else same
    tolerant = "tolerant match, not exact: whitespace or punctuation differed; check the diff"
    notices = [tolerant] if file.tolerant else []
    notices += file.notices
    if call.config.compact and not file.tolerant:
        notices += compact.longer_name_notices(edits, result.diff_as_read)
        output = compact.changed_lines(summary, result.diff_as_read, notices)
    else:
        output = with_diff(call, summary, result, notices)
    output.metadata.update(replacements=file.replacements, tolerant=file.tolerant)
    return output


TOOL = Tool(
    name="edit",
    description=DESCRIPTION,
    arguments=EditArguments,
    run=run,
    effect="write",
    operation="edit",
)
