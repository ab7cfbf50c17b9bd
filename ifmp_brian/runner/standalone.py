"""Write a network as a project that needs no Python: what `ifmp export` and `scm export` share."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from ifmp_brian.decision import LOT_PRIME
from ifmp_brian.host.destinations import check_destination, opening
from ifmp_brian.host.requirements import import_brian2
from ifmp_brian.host.storage import drafting
from ifmp_brian.runner.model import Model, Port
from ifmp_brian.validation import check_choice

_FRONT_END_STARTS = (
    b"// How the program starts and ends.",
    b"// One run of the Brian2 network from rest.",  # in projects from 0.1
)


def export_standalone(
    folder: str | Path,
    model: Model,
    backend: str,
    *,
    inputs: Sequence[str],
    stored: Mapping[str, np.ndarray],
    labels: Iterable[object],
    package: str,
    front_end: str = "classify.h",
    numbers: Mapping[str, Any],
    files: Mapping[str, str] | None = None,
    force: bool = False,
) -> None:
    """Write the project whole or not at all. With `force`, replace an earlier one's files and leave any others.

    `package` has the template `front_end`, which defines `int front_end()`, and templates/README.md. They are
    given `numbers`, `cuda`, `classes`, and `put` and `get`, which map the names of the inputs and outputs to
    their C++ functions. Including "report.h" gives `report(counts, potential)`, which prints a sample's line, and
    `finish()`.
    Users' text must stay out of `numbers`, since that becomes code: pass it as `labels` or in `files`.
    """
    import_brian2()
    from ifmp_brian.runner.project import write_project

    check_choice("backend", backend, ("cpp", "cuda"))
    check_destination(Path(folder), force, _is_project, "a project", folder=True)
    names = [str(label) for label in labels]
    if broken := [name for name in names if "\n" in name]:
        raise ValueError(f"the program prints one label a line, but {broken[0]!r} holds a line break")
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("ifmp_brian.runner")]),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    templates.globals.update(numbers, cuda=backend == "cuda", classes=len(names), prime=LOT_PRIME)

    def source(*sides: Sequence[Port]) -> str:
        put, get = ({port.name: port.access for port in ports} for ports in sides)
        return templates.get_template(front_end).render(put=put, get=get)

    texts = {
        "labels.txt": "".join(f"{name}\n" for name in names),
        "README.md": templates.get_template("README.md").render(),
        **(files or {}),
    }
    try:
        with tempfile.TemporaryDirectory(prefix="ifmp-brian-") as scratch:
            project = Path(scratch, "project")
            write_project(project, model, backend, inputs, source, stored)
            for name, text in texts.items():
                (project / name).write_text(text, encoding="utf-8")
            _install(project, Path(folder).resolve())
    except OSError as error:
        raise OSError(f"cannot write the project {folder}: {error.strerror or error}") from error


def _is_project(folder: Path) -> bool:
    return (folder / "labels.txt").is_file() and opening(folder / "front_end.h").startswith(_FRONT_END_STARTS)


def _install(project: Path, folder: Path) -> None:
    """Copy `project` to the disk that `folder` is on, where renaming alone puts it in place."""
    exists = folder.exists()
    with drafting(folder if exists else folder.parent) as scratch:
        draft = scratch / "project"
        # The makefile goes last, so that a mix of old and new files cannot be built.
        files = [path.relative_to(project) for path in project.rglob("*") if path.is_file()]
        files.sort(key=lambda file: file.name == "makefile")
        (draft / "static_arrays").mkdir(parents=True)  # the program looks for it, even if it is empty
        for file in files:
            (draft / file).parent.mkdir(exist_ok=True)
            shutil.copyfile(project / file, draft / file)
        if not exists:
            draft.rename(folder)
            return
        for stale in ("makefile", "main"):  # an old program would run with the new weights and labels
            (folder / stale).unlink(missing_ok=True)
        for part in filter(Path.is_dir, draft.iterdir()):
            (folder / part.name).mkdir(exist_ok=True)
        for file in files:
            (draft / file).replace(folder / file)
