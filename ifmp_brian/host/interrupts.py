"""Making Ctrl-C stop a command at any moment."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_INSIST_SECONDS = 0.2


@contextmanager
def interruptible() -> Iterator[None]:
    """After Ctrl-C, the block soon ends in KeyboardInterrupt, whatever a library made of the first one.

    An import may turn it into ImportError, and a destructor or a callback from Numba's compiler swallows it.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    can_insist = in_main_thread and hasattr(signal, "SIGALRM")
    if not can_insist or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    hook, alarm, pressed = sys.unraisablehook, signal.getsignal(signal.SIGALRM), False

    def insist(*_: object) -> None:
        if sys.exception() is None:  # otherwise the block is on its way out, and must be left to tidy up
            raise KeyboardInterrupt

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed, sys.unraisablehook = True, lambda _: None
        signal.signal(signal.SIGALRM, insist)
        signal.setitimer(signal.ITIMER_REAL, _INSIST_SECONDS, _INSIST_SECONDS)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, alarm)
            sys.unraisablehook = hook
            raise KeyboardInterrupt
