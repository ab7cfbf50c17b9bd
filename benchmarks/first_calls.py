"""What a new user waits for, in this checkout and in another: `git worktree add ../old <commit>`.

Each turn starts with empty compile caches, and the checkouts take turns. Times are the best of all turns.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

_FIRST = """
from time import perf_counter as now
start = now()
from sklearn.datasets import load_iris
from ifmp_brian import MarginSVC
(X, y), imported = load_iris(return_X_y=True), now()
model, fitted = MarginSVC(random_state=0).fit(X, y), now()
model.simulate(X[::8])
print(imported - start, fitted - imported, now() - fitted, now() - start)
"""
_COMMANDS = ("ifmp predict model.npz new.csv", "scm predict run test --steps 9")
_ROWS = ("imports", "first `fit`, on Iris", "first `simulate`", "those three", "`ifmp predict`", "`scm predict`")


def turn(root: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        caches = dict.fromkeys(("IFMP_BRIAN_CACHE", "NUMBA_CACHE_DIR", "TMPDIR"), scratch)
        environment = os.environ | caches | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'benchmarks'}"}
        run = partial(subprocess.check_output, env=environment, cwd=scratch, stderr=subprocess.DEVNULL, text=True)
        seconds = list(map(float, run([sys.executable, "-c", _FIRST]).split()))
        folder = run([sys.executable, "-c", "import speed_calls; print(speed_calls._files())"]).strip()
        for program, *arguments in map(str.split, _COMMANDS):
            call = partial(run, [Path(sys.executable).with_name(program), *arguments], cwd=folder)
            seconds.append(min(timeit.repeat(call, number=1, repeat=3)))
        return seconds


roots = Path(__file__).resolve().parents[1], Path(sys.argv[1]).resolve()
for package in (root / name for root in roots for name in ("ifmp_brian", "scm")):
    compileall.compile_dir(package, quiet=1)  # as pip does
turns = [[turn(root) for root in roots] for _ in range(3)]
print("| Wait | Here, s | There, s | Ratio |\n| --- | --- | --- | --- |")
for n, name in enumerate(_ROWS):
    here, there = (min(each[side][n] for each in turns) for side in (0, 1))
    print(f"| {name} | {here:.2f} | {there:.2f} | {there / here:.2f}× |")
