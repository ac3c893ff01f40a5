import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
import time

from harness import PATIENCE


class Terminal:
    """A command in the foreground of a pty of 24 rows by 60 columns."""

    def __init__(self, berth, command, **streams):
        self.master, slave = pty.openpty()
        self.resize(24, 60)
        self.first_modes = self.modes()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            cwd=berth.folder,
            env=berth.env | {"TERM": "xterm"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave) | streams,
        )
        berth.started.append(self.process)
        os.close(slave)
        self.data = b""
        self.seen = 0
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        with contextlib.suppress(OSError):
            while data := os.read(self.master, 65536):
                self.data += data

    @property
    def text(self):
        return self.data.decode(errors="replace").replace("\r\n", "\n")

    def expect(self, text):
        """Waits for that to be shown after what was last expected."""
        deadline = time.monotonic() + PATIENCE
        while True:
            is_open = self.reader.is_alive()
            if (place := self.text.find(text, self.seen)) >= 0:
                self.seen = place + len(text)
                return
            assert is_open, self.text
            assert time.monotonic() < deadline, self.text
            time.sleep(0.01)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.master)

    def finish(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.text
        self.reader.join(PATIENCE)
        assert self.modes() == self.first_modes
        os.close(self.master)
        return self.text
