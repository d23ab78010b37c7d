"""What follows `bash -c`: a command, or a script that runs it as `bash -c` would have.

A shell with the command in its arguments would be found by the command's own `pgrep -f`, and ended
by its `pkill -f`. So the text travels in another form, and a short script gives it to `eval`.
"""

import re

from toolroll.shell.last_program import with_exec

# Linux takes at most 128 KiB in one argument or variable, so a longer text is sent in several.
_ARGUMENT_BYTES = 120_000
# Escaping makes a text four times as long, and all arguments together have a limit too.
_MAX_ESCAPED_BYTES = 128 * 1024

# One program and its words, with no operator, redirection or substitution, and no builtin that runs
# other commands. A `cd` may come first. bash replaces itself with such a program.
_ONE_PROGRAM = re.compile(
    rb"(?:cd [\w./~-]+ && )?"
    rb"""(?![ \t]*(?:\w+=\S*[ \t]+)*(?:[!.]|time|eval|source|command|builtin|coproc|trap)\s)"""
    rb"""(?:[^\n;&|<>()`\\'"]|\\.|'[^']*'|"(?:[^"`$\\]|\\.|\$(?!\())*")*"""
)
_TURNS_ON_TRACING = re.compile(rb"\bset(?: +[-+\w]+){0,8}? +(?:-[a-zA-Z]*x|xtrace)")
_SEARCHES_PROCESSES = re.compile(rb"\b(?:ps|pgrep|pkill|pidof|pstree|killall|psutil|cmdline)\b")

# Where `bash -c` keeps its command. The script puts the real one there.
_TEXT = "BASH_EXECUTION_STRING"
# The same command, with `exec` before its last program.
_TEXT_WITH_EXEC = "_COMMAND_WITH_EXEC"

# `eval` puts its own name in a syntax error. So the text is first parsed, behind a `return` that
# keeps it from running, and one that does not parse goes to a real `bash -c`. A trap does that,
# since some syntax errors end the shell. A subshell would be simpler, but costs a fork.
_CHECK_SYNTAX = (
    f"""trap 'exec "$BASH" --norc -c -- "${_TEXT}" bash 2>&9 9>&-' EXIT; exec 9>&2 2>/dev/null; """
    rf"""_parse() {{ eval $'return 0; {{ until :; do :\n'"${_TEXT}"$'\n\ndone; }}'; }}; """
    "_parse || exit; unset -f _parse; exec 2>&9 9>&-; trap - EXIT; "
)

# The bash code with which a persistent shell reports its state to `SessionState`. It writes the
# folder and the exports to descriptor 97, each ended by NUL, and one more NUL. It then closes the
# descriptor, so only its first run writes. It cannot fail under `set -e`, or show under `set -x`.
_REPORT = (
    r'{ { builtin pwd && builtin printf "\0" && /usr/bin/env -0 && builtin printf "\0"; } >&97'
    r" || :; exec 97>&-; } 2>/dev/null"
)
# The report's pipe comes as stdin, which every launcher passes on. The report is made after the
# command, which may have replaced the trap, or else by the trap, after `exit` or a signal.
_BEFORE_COMMAND = f"exec 97>&0 </dev/null; trap '{_REPORT}' EXIT; "
_AFTER_COMMAND = f'; {{ set +xv -- "$?"; }} 2>/dev/null; {_REPORT}; exit "$1"'


def through_variables(command: bytes, reports: bool) -> tuple[list[bytes], dict[bytes, bytes]]:
    """What follows `-c`, and the variables that carry the command to it.

    `reports` makes the shell report its state as it ends. A lone program leaves no shell to be
    found, so it is passed as it is.
    """
    is_lone = not reports and len(command) <= _ARGUMENT_BYTES and _ONE_PROGRAM.fullmatch(command)
    if is_lone or _is_traced(command, reports):
        return [command, b"bash"], {}
    texts, run = _plan(command, reports)
    carriers: dict[bytes, bytes] = {}
    load = ""
    for name, text in texts.items():
        load += f"{name}="
        for piece in _pieces(text):
            carrier = f"_COMMAND_{len(carriers)}"
            carriers[carrier.encode()] = piece
            load += f"${carrier}"
        load += "; "
    return [b"%bunset -v %b; %b" % (load.encode(), b" ".join(carriers), run), b"bash"], carriers


def through_arguments(command: bytes, reports: bool) -> list[bytes]:
    """What follows `-c` under a launcher, which may pass on nothing but arguments.

    Each byte is written as an escape, so that `pgrep -f` finds neither the shell nor the launcher.
    """
    if _is_traced(command, reports):
        return [command, b"bash"]
    texts, run = _plan(command, reports)
    escapes = len(command) <= _MAX_ESCAPED_BYTES
    arguments: list[bytes] = []
    load = ""
    for name, text in texts.items():
        # A piece holds whole escapes, since its length is a multiple of four.
        pieces = _pieces(b"\\x" + text.hex(" ").replace(" ", "\\x").encode() if escapes else text)
        words = f'"${{@:{len(arguments) + 1}:{len(pieces)}}}"'
        load += f"printf -v {name} {'%b' if escapes else '%s'} {words}; "
        arguments += pieces
    return [b"%bset --; %b" % (load.encode(), run), b"bash", *arguments]


def _plan(command: bytes, reports: bool) -> tuple[dict[str, bytes], bytes]:
    """The shell variables to load, by name, and the code that then runs the command."""
    texts = {_TEXT: command}
    run = f'eval -- "${_TEXT}"'
    if reports:
        run = _BEFORE_COMMAND + run + _AFTER_COMMAND
    elif _may_be_an_argument(command):
        if (replacing := with_exec(command)) != command:
            texts[_TEXT_WITH_EXEC] = replacing
            run = f'eval -- "unset -v {_TEXT_WITH_EXEC}; ${_TEXT_WITH_EXEC}"'
        run = _CHECK_SYNTAX + run
    return texts, run.encode()


def _is_traced(command: bytes, reports: bool) -> bool:
    """Whether to pass the command as it is because of `set -x`, which `eval` makes print `++`."""
    return not reports and bool(_TURNS_ON_TRACING.search(command)) and _may_be_an_argument(command)


def _may_be_an_argument(command: bytes) -> bool:
    """Whether the command fits in one argument, and does not seem to look for itself there."""
    return len(command) <= _ARGUMENT_BYTES and not _SEARCHES_PROCESSES.search(command)


def _pieces(text: bytes) -> list[bytes]:
    return [text[at : at + _ARGUMENT_BYTES] for at in range(0, len(text), _ARGUMENT_BYTES)]
