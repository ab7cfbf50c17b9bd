"""One-line errors for optional packages and tools that are not installed."""

import importlib.util
import shutil


class MissingRequirement(ImportError):
    """Something must be installed first; the message says what."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise unless every one of `modules`, which the package's `extra` installs, can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            python = " under Python 3.12 or later" if extra == "cuda" else ""
            raise MissingRequirement(
                f"{module} is not installed: run pip install '.[{extra}]' in the ifmp-brian folder{python}"
            )


def require_tool(program: str, remedy: str) -> str:
    """Return the path of `program`, or raise with `remedy`."""
    path = shutil.which(program)
    if path is None:
        raise MissingRequirement(f"{program} was not found: {remedy}")
    return path
