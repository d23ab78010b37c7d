"""An evaluation on Ray: each actor owns a toolkit on its own checkout, and works through tasks.

pip install . ray
python examples/ray_evaluation.py

A script stands in for the model, so no API key is needed. The exit code is 1 if a task fails.
"""

import shlex
import sys
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import ray
from ray.util import ActorPool

from toolroll import Toolkit

ACTORS = 4
SIZE = 20
PROJECT = {
    "prices.py": "".join(f"def add_{n:02}(price):\n    return price + {n}\n" for n in range(SIZE)),
    "cart.py": "import prices\n"
    + "".join(f"due_{n} = prices.add_{n:02}(1)\n" for n in range(SIZE)),
}


@dataclass
class Task:
    prompt: str
    check: str  # A command that succeeds once the task is solved. The agent is not shown it.


def rename_task(n):
    old, new = f"add_{n:02}", f"plus_{n:02}"
    test = f"import cart, prices; assert cart.due_{n} == prices.{new}(1) == {n + 1}"
    return Task(f"Rename {old} to {new}", f"python3 -c {shlex.quote(test)} && ! grep {old} *.py")


def agent(kit, prompt):
    """Your model's loop goes here, such as `run` in anthropic_agent.py."""
    _, old, _, new = prompt.split()
    for path in kit.call_tool("grep", {"pattern": old, "mode": "files"}).text.splitlines():
        kit.call_tool("edit", {"path": path, "old_string": old, "new_string": new})


# An agent mostly waits for its model, so several share a core. Ray replaces an actor that dies, and
# gives it the same task again.
@ray.remote(num_cpus=0.25, max_restarts=2, max_task_retries=2)
class Worker:
    def __init__(self):
        self.folder = TemporaryDirectory()
        # Confine a real model: add `sandbox=True`, or start a container here and give a root in it
        # with `remote=["docker", "exec", "-i", name]`.
        self.kit = Toolkit(self.folder.name, cache_dir=None)
        for path, text in PROJECT.items():
            self.kit.workspace.write(path, text)
        self.run("git init -q && git add .")
        self.run("git -c user.name=a -c user.email=a@b commit -qm Start && git tag start")

    def attempt(self, task):
        """The task, and why it failed or None. One task's failure does not end the others."""
        try:
            self.run("git reset -q --hard start && git clean -qfdx")
            agent(self.kit, task.prompt)
            self.run(task.check)
        except Exception as error:
            return task, f"{type(error).__name__}: {error}"
        return task, None

    def run(self, command):
        done = self.kit.workspace.bash(command, timeout=60)
        if done.exit_code != 0:
            raise RuntimeError(f"{command}\n{done.output}")

    def close(self):
        self.kit.close()
        self.folder.cleanup()


def evaluate(tasks):
    """Prints each task's outcome as it comes, and returns how many failed."""
    workers = [Worker.remote() for _ in range(ACTORS)]
    outcomes = ActorPool(workers).map_unordered(lambda w, task: w.attempt.remote(task), tasks)
    failed = 0
    for task, failure in outcomes:
        print(f"{task.prompt}: {failure or 'passed'}")
        failed += failure is not None
    ray.get([worker.close.remote() for worker in workers])
    print(f"{len(tasks) - failed} of {len(tasks)} tasks passed")
    return failed


if __name__ == "__main__":
    ray.init()
    sys.exit(1 if evaluate([rename_task(n) for n in range(SIZE)]) else 0)
