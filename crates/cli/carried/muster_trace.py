"""Names parts of a program in muster's traces and profiles.

Without `muster run --trace` or `--profile`, each call does nothing.
"""

from __future__ import annotations

import contextlib
import ctypes
from typing import Iterator

_recorder = getattr(ctypes.PyDLL(None), "muster_recorder_note", None)
if _recorder is not None:
    _recorder.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int]
    _recorder.restype = None


def _note(kind: int, text: str = "", light: int = 0, colour: int = 0) -> None:
    if _recorder is not None:
        encoded = text.encode(errors="replace")
        _recorder(kind, encoded, len(encoded), light, colour)


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    """For a `with` statement, or as a decorator. Regions nest, and each thread has its own."""
    _note(0, name)
    try:
        yield
    finally:
        _note(1)


def pause() -> None:
    """Stops the recording of the whole process, as MPI.Pcontrol(0) does."""
    _note(2)


def resume() -> None:
    """Lets it go on."""
    _note(3)


def marker(light: int, colour: int, text: str) -> None:
    """Sets one of the rank's MP_PMLIGHTS lights and its text, for `muster watch`."""
    _note(4, text, light, colour)
