"""`make test-cuda` compiles with nvcc and runs on an emulator. `make test-gpu` runs the same checks on a GPU."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ifmp_brian.runner import compiler

ON_GPU = bool(os.environ.get("TEST_ON_GPU"))


@pytest.fixture
def cuda(tmp_path_factory, monkeypatch):
    """Makes `backend="cuda"` and a bare `make` work: on the GPU, or else on the emulator in this folder."""
    if not ON_GPU:
        nvcc = tmp_path_factory.getbasetemp() / "emulator" / "nvcc"
        nvcc.parent.mkdir(exist_ok=True)
        emulator = Path(__file__).with_name("emulator") / "nvcc.py"
        nvcc.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(emulator)])} "$@"\n')
        nvcc.chmod(0o755)
        monkeypatch.setenv("PATH", str(nvcc.parent), prepend=os.pathsep)
        monkeypatch.setattr(compiler, "gpu_architecture", lambda: "emulated")


@pytest.fixture
def make():
    """A function that builds an exported project with a bare `make`, and returns its program."""

    def build(project):
        environment = {**os.environ, "MAKEFLAGS": ""}
        done = subprocess.run("make", cwd=project, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-3000:]
        return project / "main"

    return build


@pytest.fixture
def without_gpu():
    """The environment for a process that must see no GPU."""
    return {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
