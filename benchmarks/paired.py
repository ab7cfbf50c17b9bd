"""Time each benchmark's own row in this checkout and in another, in turn: `git worktree add ../old <commit>`.

Each checkout runs its own speed_<topic>.py. A ratio above 1 means that this one is slower.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import OURS, Task, measure
from run import parse_selection


def _setup_in(root: Path, topic: str, row: tuple[str, str, str]) -> Callable[[], Any]:
    for name in [name for name in sys.modules if name.partition(".")[0] in ("ifmp_brian", "scm", "harness")]:
        del sys.modules[name]
    sys.path[:0] = str(root / "benchmarks"), str(root)
    os.environ["PYTHONPATH"] = str(root)
    os.chdir(root)
    tasks = importlib.import_module(f"speed_{topic}").TASKS
    call = next(task for task in tasks if (task.path, task.size, task.detail) == row).ours()
    return lambda: call() is None  # a result may be of a class that the other checkout lacks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="CHECKOUT")
    options = parse_selection(parser)
    print("| Path | Input | Cold, s | Warm, s | Cold ratio | Warm ratio |\n" + "| --- " * 6 + "|")
    for topic in options.topics:
        for task in importlib.import_module(f"speed_{topic}").TASKS:
            if task.size in options.sizes and options.only in task.path:
                row, roots = (task.path, task.size, task.detail), (Path(__file__).parents[1], options.other)
                here, there = (partial(_setup_in, root.resolve(), topic, row) for root in roots)
                found = measure(Task(*row, here, {"other": there}, task.agree))
                new, old = found[OURS], found["other"]
                figures = f"{new.cold:.3g} | {new.warm:.3g} | {new.cold / old.cold:.2f} | {new.warm / old.warm:.2f}"
                print(f"| {task.path} | {task.size}: {task.detail} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
