"""The `toolroll` command."""

import argparse
import json
import os
import shlex
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from toolroll import profiles
from toolroll.config import WorkspaceOptions
from toolroll.errors import ToolError
from toolroll.output import matches, misses
from toolroll.results.search import Coverage, GrepMode, IndexStatus
from toolroll.toolkit import Toolkit

FOUND, NOTHING, TROUBLE, INTERRUPTED = 0, 1, 2, 130
# A little over the age at which a file's times start to prove that it has not changed.
_SETTLE_SECONDS = 2.1
_BAR_WIDTH = 30

_WORDING = misses.Wording(
    literal="add -F", regex="drop -F", case="add -i", multiline="add -U", word="drop -w"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command. The status is as grep's: 0 for a result, 1 for none, 2 for an error."""
    args = _parser().parse_args(argv)
    try:
        with _toolkit(args) as kit:
            status: int = args.run(kit, args)
        sys.stdout.flush()
    except OSError as error:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return FOUND
        print(f"toolroll: {error}", file=sys.stderr)
        return TROUBLE
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ToolError, ValueError, ImportError) as error:
        print(f"toolroll: {error}", file=sys.stderr)
        return TROUBLE
    return status


def _toolkit(args: argparse.Namespace) -> Toolkit:
    names = args.usual_tools if args.tools is None else args.tools
    options = WorkspaceOptions(
        deny=args.deny,
        sandbox=args.sandbox,
        allow_hosts=args.allow_host,
        remote=None if args.remote is None else shlex.split(args.remote),
        remote_python=args.remote_python,
    )
    if args.no_cache:
        options["cache_dir"] = None
    tools = [name.strip() for name in names.split(",")]
    return Toolkit(args.root, tools=tools, profile=args.profile, compact=args.compact, **options)


def _tools(kit: Toolkit, args: argparse.Namespace) -> int:
    specs = kit.list_tools()
    lines = (f"{spec.name}\t{spec.description}" for spec in specs)
    _print(args, [asdict(spec) for spec in specs], lines)
    return FOUND


def _call(kit: Toolkit, args: argparse.Namespace) -> int:
    given = sys.stdin.read() if args.arguments == "-" else args.arguments
    result = kit.call_tool(args.name, given, answer=args.answer)
    images = [{"media_type": image.media_type, "data": image.base64} for image in result.images]
    whole = {name: getattr(result, name) for name in ("text", "is_error", "error", "metadata")}
    _print(args, {**whole, "images": images}, [result.text])
    return TROUBLE if result.is_error else FOUND


def _serve(kit: Toolkit, args: argparse.Namespace) -> int:
    from toolroll.adapters import mcp

    mcp.serve(kit)
    return FOUND


def _grep(kit: Toolkit, args: argparse.Namespace) -> int:
    mode: GrepMode = "content"
    if args.count:
        mode = "count"
    elif args.files_with_matches:
        mode = "files"
    found = kit.workspace.grep(
        args.pattern,
        path=args.path,
        glob=args.glob,
        types=args.type,
        mode=mode,
        ignore_case=args.ignore_case,
        literal=args.fixed_strings,
        multiline=args.multiline,
        word=args.word_regexp,
        invert=args.invert_match,
        context=args.context,
        before=args.before_context,
        after=args.after_context,
        limit=args.limit,
        include_ignored=args.include_ignored,
    )
    lines: Iterable[str]
    if mode != "content":
        lines = matches.file_rows(found, mode)
    elif args.context or args.before_context or args.after_context:
        lines = matches.rows_with_context(found, sys.maxsize, matches.format_line)
    else:
        lines = map(matches.format_line, found.matches)
    _print(args, asdict(found) if args.json else None, lines)
    hint = misses.explain(
        found,
        _WORDING,
        pattern="" if found.counts else args.pattern,
        literal=args.fixed_strings,
        globs=args.glob or (),
        has_path=bool(args.path),
    )
    return _status(bool(found.counts), found.coverage, hint)


def _glob(kit: Toolkit, args: argparse.Namespace) -> int:
    found = kit.workspace.glob(
        args.pattern, path=args.path, limit=args.limit, include_ignored=args.include_ignored
    )
    _print(args, asdict(found) if args.json else None, found.paths)
    hint = None if found.paths else misses.explain(found, _WORDING, globs=[args.pattern])
    return _status(bool(found.paths), found.coverage, hint)


def _index(kit: Toolkit, args: argparse.Namespace) -> int:
    if args.no_cache or not (kit.config.cache_dir or kit.config.remote):
        raise ValueError(
            "there is no cache for the index: leave out --no-cache, "
            "or set XDG_CACHE_HOME to a folder outside the root"
        )
    status = _warm(kit)
    if status.snapshot and status.recent:
        # Straight after a checkout. A second index starts from the snapshot, and adds those files.
        kit.close()
        time.sleep(_SETTLE_SECONDS)
        with _toolkit(args) as again:
            status = _warm(again)
    if status.snapshot_error:
        place = kit.config.cache_dir or "the cache"
        raise ValueError(f"cannot save in {place}: {status.snapshot_error}")
    if status.mode == "scan":
        raise ValueError(f"no index was built: {status.reason}")
    outcome = f"saved in {status.snapshot}" if status.snapshot else "too few to need a snapshot"
    _print(args, asdict(status), [f"{status.files - status.pending} files indexed, {outcome}"])
    return FOUND


def _warm(kit: Toolkit) -> IndexStatus:
    """Builds the index, with a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return kit.workspace.warm()

    def draw(done: int, total: int) -> None:
        filled = _BAR_WIDTH * done // max(total, 1)
        _show_progress(f"[{'#' * filled:{_BAR_WIDTH}}] {done}/{total} files")

    try:
        _show_progress("Listing files")
        return kit.workspace.warm(draw)
    finally:
        _show_progress("")


def _show_progress(text: str) -> None:
    """Replaces the terminal's last line with `text`."""
    print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _remember(kit: Toolkit, args: argparse.Namespace) -> int:
    note = kit.workspace.remember(sys.stdin.read() if args.text == ["-"] else " ".join(args.text))
    _print(args, {"path": note.path, "text": note.text}, [str(note.path)])
    return FOUND


def _print(args: argparse.Namespace, whole: object, lines: Iterable[str]) -> None:
    """Prints `whole` as JSON with `--json`, and otherwise `lines`."""
    shown = [json.dumps(whole, ensure_ascii=False)] if args.json else lines
    sys.stdout.buffer.writelines(f"{line}\n".encode(errors="backslashreplace") for line in shown)


def _status(found: bool, coverage: Coverage, hint: str | None = None) -> int:
    """A search's exit status. What it left out is reported on standard error."""
    for notice in filter(None, [hint, *misses.rule_notices(coverage)]):
        print(f"toolroll: {notice}", file=sys.stderr)
    if coverage.timed_out or coverage.skipped:
        reason = coverage.skip_reason or "stopped at the deadline"
        print(f"toolroll: incomplete: {reason}", file=sys.stderr)
        return TROUBLE
    if coverage.ignored:
        print("toolroll: ignored paths were skipped; see --include-ignored", file=sys.stderr)
    return FOUND if found else NOTHING


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="toolroll", description="A coding agent's tools.")
    parser.set_defaults(root=".", json=False, profile=None, deny=[], allow_host=[])
    parser.set_defaults(sandbox=False, remote=None, remote_python=None)
    parser.set_defaults(tools=None, usual_tools="all", no_cache=False, compact=False)
    # Accepted before and after the command. Left unset, the defaults above stand.
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    for each in (parser, common):
        each.add_argument("--root", metavar="DIR", help="the workspace (default: .)")
        each.add_argument("--json", action="store_true", help="print JSON")
        each.add_argument("--no-cache", action="store_true", help="use no index snapshot")
    common.add_argument("--deny", action="append", metavar="GLOB", help="paths to keep out of")
    common.add_argument("--sandbox", action="store_true", help="run commands in a sandbox")
    common.add_argument("--remote", metavar="COMMAND", help="what reaches the root: 'ssh host'")
    common.add_argument("--remote-python", metavar="PATH", help="the Python to use there")
    offer = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    offer.add_argument("--tools", metavar="NAMES", help="tools or sets, comma-separated")
    offer.add_argument("--profile", choices=profiles.NAMES, help="another system's tools")
    offer.add_argument("--compact", action="store_true", help="answer in fewer tokens")
    offer.add_argument("--allow-host", action="append", metavar="HOST", help="open it to webfetch")
    search = argparse.ArgumentParser(add_help=False)
    search.add_argument("pattern")
    search.add_argument("path", nargs="*")
    search.add_argument("--limit", type=int, metavar="N", help="stop after N results")
    search.add_argument("--include-ignored", action="store_true", help="lift the ignore rules")

    add = parser.add_subparsers(required=True, metavar="COMMAND").add_parser
    add("tools", parents=[common, offer], help="list the tools").set_defaults(run=_tools)
    call = add("call", parents=[common, offer], help="call a tool as a model would")
    call.add_argument("name")
    call.add_argument("arguments", nargs="?", metavar="JSON", help="- reads standard input")
    call.add_argument("--answer", type=json.loads, metavar="JSON", help="resume a question")
    call.set_defaults(run=_call)
    serve = add("serve", parents=[common, offer], help="be an MCP server on stdin and stdout")
    serve.set_defaults(run=_serve, usual_tools="default")
    remember = add("remember", parents=[common], help="add a note to project memory")
    remember.add_argument("text", nargs="+", help="- reads standard input")
    remember.set_defaults(run=_remember)
    add("index", parents=[common], help="save an index for searches").set_defaults(run=_index)
    add("glob", parents=[common, search], help="find files").set_defaults(run=_glob)
    _add_grep_options(add("grep", parents=[common, search], help="search file contents"))
    return parser


def _add_grep_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_grep)
    parser.add_argument("-g", "--glob", action="append")
    parser.add_argument("-t", "--type", action="append")
    parser.add_argument("-C", "--context", type=int, default=0, metavar="N")
    parser.add_argument("-B", "--before-context", type=int, metavar="N")
    parser.add_argument("-A", "--after-context", type=int, metavar="N")
    parser.add_argument("-c", "--count", action="store_true")
    parser.add_argument("-l", "--files-with-matches", action="store_true")
    parser.add_argument("-i", "--ignore-case", action="store_true")
    parser.add_argument("-F", "--fixed-strings", "--literal", action="store_true")
    parser.add_argument("-U", "--multiline", action="store_true")
    parser.add_argument("-w", "--word-regexp", action="store_true")
    parser.add_argument("-v", "--invert-match", action="store_true")
