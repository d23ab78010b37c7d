"""After any sequence of changes, races, restarts and kills, the index answers as a scan does."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from tests.index.probes import BALLAST, SETTLE_SECONDS
from tests.support import FUZZ, plant
from toolroll import Limits

SEEDS = range(6 * FUZZ)
WORDS = [f"token_{letter * 3}" for letter in "abcdefgh"]
RULES = ["", "*.c", "x/", "!f.c", "/y", "g*"]


def some_path(chance, *, folder=False):
    folders = chance.choices("xyz", k=chance.randrange(folder, 4))
    return os.path.join(*folders, *([] if folder else [chance.choice(["f.c", "g.py", "h", "x"])]))


def some_text(chance):
    lines = [chance.choice(WORDS) for _ in range(chance.randrange(3))]
    return ("filler\n" * 6000 if chance.random() < 0.2 else "").join(f"{line}\n" for line in lines)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def change(chance, root, outside, links):
    file, other = root / some_path(chance), root / some_path(chance)
    folder, elsewhere = (root / some_path(chance, folder=True) for _ in range(2))
    changes = [
        *[lambda: plant(root, {file: some_text(chance)})] * 3,
        *[lambda: append(file, some_text(chance))] * 2,
        lambda: os.unlink(file),
        lambda: os.replace(file, other),
        lambda: os.symlink(other, file),
        lambda: os.rename(folder, elsewhere),
        lambda: shutil.rmtree(folder),
        lambda: os.rename(folder, outside / chance.choice("pq")),
        lambda: os.rename(outside / chance.choice("pq"), folder),
    ]
    # A link made in an ignored or outside place is a documented limit, so the two don't mix.
    if links:
        changes = [*changes[:-2], *[lambda: os.link(file, other, follow_symlinks=False)] * 3]
    else:
        rules = folder.parent / chance.choice([".gitignore", ".ignore"])
        changes += [lambda: rules.write_text(chance.choice(RULES)), (folder / ".git").mkdir]
    with suppress(OSError):
        chance.choice(changes)()


def question(chance):
    word = chance.choice(WORDS)
    return chance.choice(
        [
            *[("grep", {"pattern": word})] * 3,
            ("grep", {"pattern": word.upper(), "ignore_case": True, "limit": 2, "offset": 1}),
            ("grep", {"pattern": word, "path": chance.choice("xyz"), "context": 1}),
            ("grep", {"pattern": word, "glob": "*.c", "mode": "count"}),
            ("grep", {"pattern": word, "include_ignored": True}),
            ("grep", {"pattern": "not_in_any_file", "glob": chance.choice(["*.c", "y/**"])}),
            ("glob", {"pattern": chance.choice(["*.py", "f.c", "x/**/h", "*"])}),
            ("glob", {"pattern": "g.py", "include_ignored": True}),
            ("list", {"depth": 3}),
        ]
    )


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    roots = {}
    for key in [(seed, mode) for seed in SEEDS for mode in ("watch", "sweep", "snapshot")]:
        chance, roots[key] = random.Random(key[0]), tmp_path_factory.mktemp("random")
        plant(roots[key], BALLAST if key[1] == "snapshot" else {})
        for _ in range(80):
            with suppress(OSError):
                plant(roots[key], {some_path(chance): some_text(chance)})
    time.sleep(SETTLE_SECONDS)
    return roots


@pytest.mark.parametrize("seed", SEEDS)
def test_indexed_answers_equal_scanned_ones(settled, tmp_path, make_kit, mode, seed):
    chance, root = random.Random(seed), settled[seed, mode]
    limits = Limits(index_watches=7) if seed % 3 == 2 else Limits()
    kit, scan = make_kit(root, index=mode, limits=limits), make_kit(root, index="scan")
    kit.workspace.warm()
    stop, faults = threading.Event(), []

    def race(own):
        while not stop.wait(0.001):
            if own.random() < 0.2:
                kit.workspace.warm()
            if (result := kit.call_tool(*question(own))).error == "internal":
                faults.append(result.text)

    racers = [threading.Thread(target=race, args=(random.Random(n),)) for n in range(seed % 3)]
    for racer in racers:
        racer.start()
    try:
        for step in range(150):
            for _ in range(chance.choice([1, 1, 4])):
                change(chance, root, tmp_path, links=seed % 2)
                # So is a link that comes and goes before any search has seen it.
                if seed % 2:
                    kit.workspace.glob("no such name")
            for asked in (question(chance) for _ in range(3)):
                assert kit.call_tool(*asked).text == scan.call_tool(*asked).text, (step, asked)
            if chance.random() < 0.5:
                kit.workspace.warm()
    finally:
        stop.set()
        for racer in racers:
            racer.join()
    assert not faults


# Each line of input starts a process, by a fork for speed, which answers that line's questions.
HOST = """if True:
    import json, os, signal, sys, threading, toolroll
    toolroll.Toolkit(sys.argv[1], index="scan").call_tool("grep", {"pattern": "x"})
    for line in sys.stdin:
        index, questions, ending, delay = json.loads(line)
        if os.fork():
            os.wait()
            print("ended", flush=True)
            continue
        kit = toolroll.Toolkit(sys.argv[1], index=index)
        texts = [kit.call_tool(*asked).text for asked in questions]
        print(json.dumps([texts, bool(kit.workspace.status().snapshot)]), flush=True)
        if ending == "kill":
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
        if ending in ("warm", "kill"):
            kit.workspace.warm()
        if ending != "exit":
            kit.close()
        os._exit(0)
"""


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_answers_equal_scanned_ones_across_restarts_and_kills(settled, tmp_path, make_kit, seed):
    chance, root = random.Random(seed), settled[seed, "snapshot"]
    scan, loads = make_kit(root, index="scan"), 0
    with make_kit(root) as first:
        assert first.workspace.warm().snapshot
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", HOST, root], **pipes) as host:
        for step in range(40):
            for _ in range(chance.choice([0, 1, 4])):
                change(chance, root, tmp_path, links=seed % 2)
            # Only files that have settled get into a later snapshot.
            if step == 20:
                time.sleep(SETTLE_SECONDS)
            questions = [("grep", {"pattern": chance.choice(WORDS)})]
            questions += [question(chance) for _ in range(4)]
            index = chance.choice(["auto", "auto", "watch", "sweep"])
            ending = chance.choice(["warm", "close", "exit", "kill"])
            print(json.dumps([index, questions, ending, chance.random() / 200]), file=host.stdin)
            texts, loaded = json.loads(host.stdout.readline())
            assert host.stdout.readline() == "ended\n"
            assert texts == [scan.call_tool(*asked).text for asked in questions], (step, questions)
            loads += loaded
    assert loads > 30
