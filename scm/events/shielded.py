"""Run a native decoder in a child process: SciPy's and aedat's trust their input, and crash on some damaged files."""

import faulthandler
import os
import pickle
import signal
import warnings
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def shielded(decode: Callable[[], Result]) -> Result:
    """The result of `decode()`, or its exception, or a ValueError if it crashes. Import its modules first."""
    if not hasattr(os, "fork"):
        return decode()
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about other threads' locks, which a decoder never takes
        child = os.fork()
    if not child:
        _answer(decode, reading, writing)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            result, error = pickle.load(pipe)  # what `_answer` wrote, and never the file's own bytes
    except (EOFError, pickle.UnpicklingError):
        raise ValueError("is damaged: its decoder crashed") from None
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if error:
        raise error
    return result


def _answer(decode: Callable[[], object], reading: int, writing: int) -> None:
    try:
        os.close(reading)
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            outcome: tuple[object, Exception | None] = decode(), None
        except Exception as error:
            outcome = None, error
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(outcome, pipe)
    finally:
        os._exit(0)
