"""Strikes at a moment in a commit, and tells how far that commit had got."""

import ctypes
import os
import select
import struct
import time
from collections.abc import Callable
from enum import Enum
from pathlib import Path

from checks import PATIENCE_SECONDS, require

IN_MOVED_TO = 0x80
EVENT = struct.Struct("iIII")
MANIFEST, MARKER = ".manifest", ".committed"


class Landing(Enum):
    BEFORE_MARKER = "Before the marker"
    BEFORE_PUBLICATION = "Before publication"
    LATER = "Later"


def next_file(events: int, suffix: str) -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        is_ready = select.select([events], [], [], max(deadline - time.monotonic(), 0))[0]
        require(bool(is_ready), f"gave up waiting for a {suffix} file")
        unread = os.read(events, 65536)
        while unread:
            end = EVENT.size + EVENT.unpack_from(unread)[3]
            name, unread = unread[EVENT.size : end].rstrip(b"\0").decode(), unread[end:]
            if name.endswith(suffix):
                return name


def strike_at(suffix: str, folder: Path, output: Path, strike: Callable[[], None]) -> Landing:
    """Uses inotify, since polling would miss the few milliseconds that a commit takes."""
    libc = ctypes.CDLL(None, use_errno=True)
    events = libc.inotify_init1(os.O_CLOEXEC)
    watch = libc.inotify_add_watch(events, bytes(folder), IN_MOVED_TO)
    require(watch >= 0, f"cannot watch {folder}: {os.strerror(ctypes.get_errno())}")
    try:
        file = folder / next_file(events, suffix)
        strike()
        # Looking after the blow can only make it seem later than it was.
        is_marked, published = file.with_suffix(MARKER).exists(), output.stat().st_mtime_ns
        if published >= file.with_suffix(MANIFEST).stat().st_mtime_ns:
            return Landing.LATER
        return Landing.BEFORE_PUBLICATION if is_marked else Landing.BEFORE_MARKER
    finally:
        os.close(events)
