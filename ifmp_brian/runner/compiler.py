"""Find the tools that build a project, and run them."""

import functools
import os
import platform
import re
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ifmp_brian.host.cores import core_count
from ifmp_brian.host.requirements import MissingRequirement, require_extra, require_tool
from ifmp_brian.runner.gpu import gpu_architecture

_NATIVE = "-march=native" + " -mprefer-vector-width=512" * (platform.machine() == "x86_64")
_CAUSE = re.compile(r"^.*(error|fatal|No space left|quota exceeded|undefined reference).*$", re.I | re.M)


class Toolchain(NamedTuple):
    make: str
    compiler: str
    architecture: str
    nvcc: str = ""


def toolchain(backend: str) -> Toolchain:
    """What builds a project for this machine."""
    if os.name != "posix":
        raise MissingRequirement(f"the {backend} back end needs Linux, macOS or WSL: use the runtime back end")
    remedy = "install make and g++ (on Debian: apt install build-essential), or use the runtime back end"
    tools = require_tool(os.environ.get("CXX") or "g++", remedy), require_tool("make", remedy)
    compiler, make = (str(Path(tool).absolute()) for tool in tools)
    if backend != "cuda":
        return Toolchain(make, compiler, _NATIVE)
    require_extra("cuda", "brian2cuda")
    architecture = f"-arch={gpu_architecture()}"
    nvcc = require_tool("nvcc", "install the CUDA toolkit and put its bin folder on PATH")
    return Toolchain(make, compiler, architecture, str(Path(nvcc).absolute()))


@functools.cache
def fingerprint(tools: Toolchain) -> bytes:
    """The compilers' versions and the processor's features: a cluster's nodes share one home folder."""
    commands = [[tools.compiler, "-march=native", "-dM", "-E", "-x", "c++", os.devnull]]
    commands += [[tools.nvcc, "--version"]] if tools.nvcc else []
    text = b"".join(subprocess.run(command, capture_output=True, check=False).stdout for command in commands)
    return b"".join(sorted(text.splitlines())) + tools.architecture.encode()


def compile_project(project: Path, tools: Toolchain, log: Path) -> None:
    """Build `project / "main"`. If that fails, the error names the cause, and `log` holds all that was printed."""
    command = [tools.make, "-s", f"-j{core_count()}", f"ARCH={tools.architecture}"]
    command += [f"CXX={shlex.quote(tools.compiler)}", f"NVCC={shlex.quote(tools.nvcc)}"]
    # A make that started this process must not pass its options on. Scratch files go with the project.
    environment = {**os.environ, "MAKEFLAGS": "", "TMPDIR": ".", "LC_ALL": "C"}
    with ExitStack() as afterwards, _mortal_group() as group:
        make = subprocess.Popen(
            command,
            cwd=project,
            env=environment,
            process_group=group,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        afterwards.enter_context(make)  # which waits for it, once it has been killed
        output = make.communicate()[0].decode(errors="replace")
    if make.returncode:
        cause = _CAUSE.search(output)
        message = f"compiling failed: {cause[0].strip()[:200] if cause else f'make ended with {make.returncode}'}"
        with suppress(OSError):  # the disk may be full
            log.write_text(output, encoding="utf-8")
            message += f" (see {log})"
        raise RuntimeError(message)


@contextmanager
def _mortal_group() -> Iterator[int]:
    """A process group that is killed when the block ends, or this process does, even by SIGKILL."""
    with subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0) as guard:
        try:
            yield guard.pid
        finally:
            os.killpg(guard.pid, signal.SIGKILL)
