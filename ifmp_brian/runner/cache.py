"""Compiled programs, kept on disk.

    <hash of the source>            a program
    <hash of the model>.model/      a link to it, with its ports and connections; this spares generating the source

Each is made under a lock and appears by one rename, so that no process sees it unfinished.
"""

import functools
import hashlib
import importlib.util
import io
import json
import os
import pickle
import shutil
import sys
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from ifmp_brian.host.caches import cache_folder, idle_days, lock, mark_used
from ifmp_brian.host.requirements import import_brian2
from ifmp_brian.host.storage import drafting, settle
from ifmp_brian.runner.compiler import Toolchain, compile_project, fingerprint, toolchain
from ifmp_brian.runner.model import Model, Port

_IMPORTED = time.time()
_KEPT_DAYS = 7


@dataclass(frozen=True)
class Program:
    path: Path
    inputs: Sequence[Port]
    outputs: Sequence[Port]


def load_program(model: Model, backend: str, inputs: tuple[str, ...]) -> Program:
    """Generate and compile `model`, as far as this process or the cache has not done so."""
    arguments = model, backend, inputs, toolchain(backend), cache_folder("IFMP_BRIAN_CACHE", "ifmp-brian")
    program = _program(*arguments)
    if program.path.exists():
        return program
    _program.cache_clear()
    return _program(*arguments)


@functools.lru_cache(maxsize=16)
def _program(model: Model, backend: str, inputs: tuple[str, ...], tools: Toolchain, cache: Path) -> Program:
    entry = cache / f"{_model_hash(model, backend, inputs, tools)}.model"
    if program := _open_entry(entry):
        return program
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with lock(entry.with_suffix(".lock")):
            if not _open_entry(entry):  # another process may have made it meanwhile
                _prune(cache)
                _make_entry(entry, model, backend, inputs, tools)
            program = _read_entry(entry)
    except OSError as error:
        remedy = "IFMP_BRIAN_CACHE can name another folder"
        raise OSError(f"cannot write to the build cache {cache}: {error.strerror or error}; {remedy}") from error
    if model.single_use:
        entry.with_suffix(".lock").unlink(missing_ok=True)
        weakref.finalize(program, shutil.rmtree, entry, ignore_errors=True)
    return program


def _open_entry(entry: Path) -> Program | None:
    """None if it is missing or damaged. It needs no right to write, since a colleague's cache may give none."""
    mark_used(entry)
    with suppress(OSError, ValueError, TypeError):
        return _read_entry(entry)
    return None


def _read_entry(entry: Path) -> Program:
    *ports, sizes = json.loads((entry / "ports.json").read_bytes())
    if sizes != _array_sizes(entry) or not (entry / "main").stat().st_size:
        raise OSError(f"the files in {entry} are cut short")
    return Program(entry / "main", *([Port(*port) for port in side] for side in ports))


def _array_sizes(entry: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in (entry / "static_arrays").iterdir()}


def _make_entry(entry: Path, model: Model, backend: str, inputs: tuple[str, ...], tools: Toolchain) -> None:
    import_brian2()
    from ifmp_brian.runner.cpp_device import render
    from ifmp_brian.runner.project import write_project

    def serve(inputs: Sequence[Port], outputs: Sequence[Port]) -> str:
        return render("serve.h", inputs=inputs, outputs=outputs)

    shutil.rmtree(entry, ignore_errors=True)  # if it is there, it is damaged
    with drafting(entry.parent, entry.with_suffix(".draft").name) as draft:
        project, finished = draft / "project", draft / "entry"
        finished.mkdir()
        ports = write_project(project, model, backend, inputs, serve, stored={})
        (project / "static_arrays").rename(finished / "static_arrays")
        sides = [list(map(astuple, side)) for side in ports]
        (finished / "ports.json").write_text(json.dumps([*sides, _array_sizes(finished)]))
        (finished / "main").symlink_to(Path("..", _compiled(project, tools, entry.parent).name))
        settle(finished, entry)


def _compiled(project: Path, tools: Toolchain, cache: Path) -> Path:
    """The program for the sources in `project`, which is built unless the cache has it."""
    digest = hashlib.sha256(fingerprint(tools))
    for path in sorted(filter(Path.is_file, project.rglob("*"))):
        digest.update(str(path.relative_to(project)).encode() + path.read_bytes())
    program = cache / digest.hexdigest()[:32]
    with lock(program.with_suffix(".lock")):
        if not (program.exists() and program.stat().st_size):
            compile_project(project, tools, program.with_suffix(".log"))
            settle(project / "main", program)
    return program


def _model_hash(model: Model, backend: str, inputs: tuple[str, ...], tools: Toolchain) -> str:
    build = model.build.func if isinstance(model.build, functools.partial) else model.build
    makers = [_code_state(str(module).partition(".")[0]) for module in (__name__, build.__module__)]
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.fast = True  # equal values then give equal bytes, whichever of their parts are one object
    pickler.dump((model.key, model.outputs, inputs, backend, makers))
    return hashlib.sha256(fingerprint(tools) + stream.getvalue()).hexdigest()[:32]


@functools.cache
def _code_state(package: str) -> object:
    """What changes when a builder's package is edited or upgraded. Code that no file shows matches nothing."""
    module = sys.modules.get(package)
    found = [path for folder in getattr(module, "__path__", []) for path in Path(folder).rglob("*")]
    found = found or [Path(getattr(module, "__file__", None) or "")]
    files = sorted((str(path), path.stat()) for path in found if "__pycache__" not in path.parts and path.is_file())
    if not files or any(status.st_mtime > _IMPORTED for _, status in files):
        return os.urandom(16)
    return _brian2_state(), [(name, status.st_size, status.st_mtime_ns) for name, status in files]


def _brian2_state() -> object:
    """It changes whenever Brian2 is installed anew, and needs no import."""
    origin = getattr(importlib.util.find_spec("brian2"), "origin", "")
    return origin, Path(origin).stat().st_mtime_ns


def _prune(cache: Path) -> None:
    """Remove the models that have not been used for long: their connections can be large."""
    for folder, days in idle_days([*cache.glob("?" * 32 + ".model"), *cache.glob("?" * 32 + ".draft")]):
        if days > _KEPT_DAYS:
            shutil.rmtree(folder, ignore_errors=True)
