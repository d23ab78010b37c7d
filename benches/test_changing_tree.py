"""The first search after an everyday command has changed the tree, against ripgrep."""

import shutil
import statistics
import subprocess
import time

from benches import corpus, peers
from toolroll import Toolkit

SCRATCH = "made_by_benchmark"
ROUNDS = 3
# Each runs in the root. `$source` is a small folder of the tree, and `$name` is searched for next.
COMMANDS = {
    "mkdir": "mkdir $scratch",
    "cp_r": 'cp -r "$source" $scratch/copy',
    "sed_i": 'sed -i "1i $name" "$scratch/copy/$file"',
    "temporary_file": 'echo text > "$source/$scratch.tmp" && rm "$source/$scratch.tmp"',
    "mv": "mv $scratch/copy $scratch/moved",
    "git_init": "git init -q $scratch",
    "rm_r": "rm -rf $scratch",
}


def small_folder(paths):
    """A folder of 10 to 30 source files with no subfolder, and the name of one of them."""
    folders = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder, []).append(name)
    parents = {folder.rpartition("/")[0] for folder in folders}
    for folder, names in folders.items():
        sources = [name for name in names if name.endswith(corpus.SOURCE_SUFFIXES)]
        if folder not in parents and len(sources) >= 10 and len(names) <= 30:
            return folder, sources[0]
    raise LookupError("the tree has no small folder of source files")


def test_first_search_after_a_command(benchmark, note, tree):
    """Ripgrep runs after each of our searches, so the next command finds the index caught up."""
    ratios = {name: [] for name in COMMANDS}

    def run_all(kit, source, file):
        for turn in range(ROUNDS):
            for name, command in COMMANDS.items():
                args = {"pattern": f"written_after_{name}_{turn}"}
                script = f"scratch=$1 source=$2 file=$3 name=$4; {command}"
                values = [SCRATCH, source, file, args["pattern"]]
                subprocess.run(["sh", "-c", script, "sh", *values], cwd=tree, check=True)
                took, result = peers.timed(kit.call_tool, "grep", args)
                peer_took, printed = peers.timed(peers.lines, peers.rg_search(args), tree, 100)
                peers.check_grep(result, tree, args, printed)
                assert len(printed) == (name == "sed_i")
                ratios[name].append(peer_took / took)

    with Toolkit(tree, index="watch") as kit:
        assert kit.workspace.warm().mode == "watch"
        source, file = small_folder(kit.workspace.glob("*").paths)
        kit.call_tool("grep", {"pattern": "written_before_any_command"})
        try:
            benchmark.pedantic(run_all, (kit, source, file), rounds=1)
        finally:
            shutil.rmtree(tree / SCRATCH, ignore_errors=True)
            # The next benchmark should find stamps that have settled.
            time.sleep(2.1)
    medians = {name: statistics.median(each) for name, each in ratios.items()}
    note(medians, worst_median=min(medians.values()), worst=min(map(min, ratios.values())))
