"""Searches that agents make, against ripgrep with default threads, stopped at the same cap."""

import statistics
import subprocess
from typing import NamedTuple

from benches import peers, queries
from toolroll import Toolkit

# A search that is not this many times as fast as ripgrep counts as slow.
SLOW_RATIO = 20
MODE_FLAGS = {"content": "-n", "files": "-l", "count": "-c"}


class Timing(NamedTuple):
    """Seconds that one search took each contestant, and whether it filled toolroll's page."""

    ours: float
    theirs: float
    is_full: bool


def command(args, *more):
    """ripgrep's command for the grep tool's `args`. A NUL ends each path that it prints."""
    flags = [MODE_FLAGS[args.get("mode", "content")], *more]
    flags += [f"-B{args.get('before', 0)}", f"-A{args.get('after', 0)}"]
    flags += ["-i"] if args.get("ignore_case") else []
    flags += ["-U"] if args.get("multiline") else []
    # With -l the NUL would take the place of the newline.
    flags += [] if args.get("mode") == "files" else ["--null"]
    return peers.rg_command("-H", *flags, "-e", args["pattern"])


def ripgrep_accepts(args):
    done = subprocess.run([*command(args), "-"], input=b"", capture_output=True)
    return done.returncode != 2


def their_matches(args, tree, cap, *more):
    """ripgrep's matches as (path, line) or, for a list of files, (path, 0). It stops past `cap`."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    by_line = args.get("mode", "content") == "content"
    found = []
    with subprocess.Popen(command(args, *more), cwd=tree, **pipes) as process:
        for row in process.stdout:
            path, _, rest = row.removesuffix(b"\n").partition(b"\0")
            # A line of context has `-` after its number.
            number = rest.partition(b":")[0] if by_line else b"0"
            if number.isdigit():
                found.append((path.decode(errors="replace"), int(number)))
            if len(found) > cap:
                process.kill()
                break
    return found


def our_matches(args, result):
    """The matches on the tool's page, in the same form."""
    if args.get("mode", "content") == "content":
        found = [(line.path, line.line) for line in result.data.lines if line.is_match]
    else:
        found = [(path, 0) for path in result.data.paths]
    return found[: result.metadata["count"]]


def race(kit, tree, args):
    """Times one search by each, and says whether their answers agree."""
    took, result = peers.timed(kit.call_tool, "grep", args)
    assert not result.is_error, (args, result.text)
    ours, is_full = our_matches(args, result), "next_offset" in result.metadata
    peer_took, theirs = peers.timed(their_matches, args, tree, len(ours))
    if is_full:
        # ripgrep printed any matches, and ours are the first in path order.
        in_order = their_matches(args, tree, len(ours), "--sort=path")
        agree = ours == in_order[:-1]
    else:
        agree = sorted(ours) == sorted(theirs)
    return Timing(took, peer_took, is_full), agree


def test_real_searches(benchmark, note, tree, real_searches, request):
    """Each is asked once of each in turn, so ripgrep has just emptied the CPU's caches."""
    asked = [args for args in real_searches if ripgrep_accepts(args)]
    with Toolkit(tree, index="watch") as kit:
        status = kit.workspace.warm()
        assert status.mode == "watch"
        race(kit, tree, queries.WHOLE_TREE["absent literal"])
        races = benchmark.pedantic(lambda: [race(kit, tree, args) for args in asked], rounds=1)
    timings = [timing for timing, _ in races]
    ours, theirs = [t.ours * 1e3 for t in timings], [t.theirs * 1e3 for t in timings]
    unfilled = [t.theirs / t.ours for t in timings if not t.is_full]
    differing = [args for args, (_, agree) in zip(asked, races, strict=True) if not agree]
    note(
        source="recorded" if request.config.getoption("--searches") else "drawn",
        files=status.files,
        searches=len(asked),
        refused_by_ripgrep=len(real_searches) - len(asked),
        fill_the_page=len(timings) - len(unfilled),
        unlike_ripgrep=len(differing),
        ours_ms=statistics.median(ours),
        peer_ms=statistics.median(theirs),
        times_faster=statistics.median(t.theirs / t.ours for t in timings),
        ours_total_ms=sum(ours),
        peer_total_ms=sum(theirs),
        in_total=sum(theirs) / sum(ours),
        percent_under_20=100 * statistics.mean(ratio < SLOW_RATIO for ratio in unfilled),
        slowest_ms=max(ours),
        each_ms=[[mine, peer] for mine, peer in zip(ours, theirs, strict=True)],
    )
    assert not differing
