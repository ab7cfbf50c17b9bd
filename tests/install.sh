#!/usr/bin/env bash
# For each Python given: install a wheel, and a git URL of the last commit, in new environments, and run the demos.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME="$scratch/cache" PIP_CACHE_DIR="${PIP_CACHE_DIR:-$HOME/.cache/pip}"

git clone --quiet "$root" clone
"$1" -m venv builder
builder/bin/pip wheel --quiet --no-deps ./clone
rm -rf clone builder

for python in "$@"; do
    for source in "file://$(echo "$scratch"/*.whl)" "git+file://localhost$root"; do
        echo "== $("$python" --version), $source"
        "$python" -m venv --clear env
        env/bin/pip install --quiet --no-compile "ifmp-brian @ $source"
        env/bin/ifmp demo
        env/bin/python -c '
import importlib.util, numpy, scm
assert importlib.util.find_spec("torch") is None
assert scm.SCMClassifier().fit(numpy.eye(2)[:, None], [0, 1]).predict(numpy.eye(2)[:, None]).tolist() == [0, 1]'
        env/bin/pip install --quiet --no-compile "ifmp-brian[dvs] @ $source"
        env/bin/scm demo
    done
done
