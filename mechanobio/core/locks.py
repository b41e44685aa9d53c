"""One writer at a time, on file systems with locks and without."""

import fcntl
import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil

from mechanobio.core.errors import ComputationError, InputError


class WriterLock:
    """A file that names its holder, and is locked, so that the system frees it after a kill.

    Some clusters' file systems have no locks, and nothing there tells whether a holder on another
    machine is alive. The newer writer then takes over, and the older one stops at `confirm`.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._holder = json.dumps([socket.gethostname(), *_identity(os.getpid()), uuid4().hex])
        while not self._acquire():
            pass

    def confirm(self) -> None:
        if self._recorded() != self._holder:
            raise ComputationError(f"{self._file.parent}: another command has taken it over")

    def release(self) -> None:
        with suppress(OSError):
            if self._recorded() == self._holder:
                self._file.unlink()
        os.close(self._descriptor)

    def _acquire(self) -> bool:
        """False if the last holder removed the file meanwhile."""
        self._descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if self._is_held():
                raise InputError(
                    f"{self._file.parent}: another command is writing there; "
                    "wait for it to end, or choose another folder"
                )
            if os.fstat(self._descriptor).st_nlink:
                os.ftruncate(self._descriptor, 0)
                os.write(self._descriptor, self._holder.encode())
                os.fsync(self._descriptor)
                return True
        except BaseException:
            os.close(self._descriptor)
            raise
        os.close(self._descriptor)
        return False

    def _is_held(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:  # no locks here
            with suppress(ValueError, psutil.Error):
                host, pid, started, _ = json.loads(self._recorded())
                return host == socket.gethostname() and _identity(pid) == (pid, started)
        return False

    def _recorded(self) -> str:
        try:
            return self._file.read_text()
        except FileNotFoundError:
            return ""


def _identity(pid: int) -> tuple[int, int] | tuple[()]:
    """With its time of birth, since a number is used again. A dead process has none."""
    process = psutil.Process(pid)
    return () if process.status() == psutil.STATUS_ZOMBIE else (pid, round(process.create_time()))
