"""Making bash replace itself with a command's last program, as `bash -c` does and `eval` does not.

Only then is the program our own child, so that we see which signal ended it. This is no parser of
bash: a command that it is not sure of is left as it is.
"""

import re

_PARAMETER = rb"""\$\{[^{}'"`\\$\n]*\}"""
_WORD_PART = (
    rb"""[^\s;&|<>()`\\'"$]|\\.|'[^']*'|\$'(?:[^'\\]|\\.)*'|%b|\$(?![{\['])"""
    rb"""|"(?:[^"`$\\]|\\.|%b|\$\([^()'"`\\#]*\)|\$(?![({\[]))*\""""
) % (_PARAMETER, _PARAMETER)
_TOKEN = re.compile(
    rb"(?P<blank>[ \t]+|\\\n|#[^\n]*)"
    rb"|(?P<separator>&&|\|\||[;\n])"
    rb"""|<<-?[ \t]*(?P<quote>['"]?)(?P<delimiter>\w+)(?P=quote)(?=[\s;&|<>)])"""
    rb"|(?P<operator><<<|<(?!<)|[&|>()])"
    rb"|(?P<word>(?:%b)+)" % _WORD_PART,
    re.DOTALL,
)
_PROGRAM = re.compile(rb"(?:(?!PATH=)\w+=[\w./:,+-]*[ \t]+)*(?P<name>[\w./~][\w./+-]*)(?=[ \t]|\Z)")
# Reserved words and builtins.
_NOT_PROGRAMS = frozenset(
    b"case coproc do done elif else esac fi for function if in select then time until while"
    b" . alias bg bind break builtin caller cd command compgen complete compopt continue declare"
    b" dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs"
    b" kill let local logout mapfile popd printf pushd pwd read readarray readonly return set shift"
    b" shopt source suspend test times trap true type typeset ulimit umask unalias unset"
    b" wait".split()
)
# What the test would change the value of, the end of a condition, and a second line.
_UNSAFE = re.compile(rb"\$\{?[?_]|PIPESTATUS|\]\]|\n")
_MAX_BYTES = 64 * 1024

# bash keeps its shell if a trap is set, or if the name is not that of a file. The test takes no
# fork: with its output closed, `trap` fails just when it has a trap to list, as of bash 5.
_REPLACEMENT = (
    b"if { ((BASH_VERSINFO >= 5)) && builtin trap >&- && ! builtin declare -F %(name)b"
    b" && ! builtin alias %(name)b && builtin type -P %(name)b; } >/dev/null 2>&1; "
    b"then %(variables)bexec %(program)b; else %(variables)b%(program)b; fi"
)


def with_exec(command: bytes) -> bytes:
    """`command`, with `exec` before its last program if it surely ends with one."""
    span = _last_simple_command(command) if len(command) <= _MAX_BYTES else None
    if span is None:
        return command
    start, end = span
    last = command[start:end]
    found = _PROGRAM.match(last)
    if found is None or found["name"] in _NOT_PROGRAMS or _UNSAFE.search(last):
        return command
    at = found.start("name")
    parts = {b"name": found["name"], b"variables": last[:at], b"program": last[at:]}
    return command[:start] + _REPLACEMENT % parts + command[end:]


def _last_simple_command(command: bytes) -> tuple[int, int] | None:
    """The span of the words after the last separator. None if anything else is among them."""
    span: tuple[int, int] | None = None
    starts_anew, only_words = True, False
    delimiters: list[bytes] = []
    at = 0
    while at < len(command):
        token = _TOKEN.match(command, at)
        if token is None:
            return None
        at = token.end()
        if token["separator"]:
            starts_anew = True
            while delimiters and token[0] == b"\n":  # The here-documents of this line follow.
                ending = re.compile(rb"^\t*%b$" % delimiters.pop(0), re.M).search(command, at)
                if ending is None or ending[0].startswith(b"\t"):
                    return None
                at = ending.end()
        elif token["word"]:
            if starts_anew or span is None:
                span, only_words = token.span(), starts_anew
            span, starts_anew = (span[0], at), False
        elif not token["blank"]:
            starts_anew = only_words = False
            if token["delimiter"]:
                delimiters.append(token["delimiter"])
    return span if only_words and not delimiters else None
