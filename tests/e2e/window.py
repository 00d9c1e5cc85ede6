"""A terminal window, played by tmux, which keeps what is on the screen and answers a program's questions."""

import itertools
import shlex
import subprocess
import time

from harness import PATIENCE

numbers = itertools.count()


class Window:
    """Runs `cordon WORDS`, and then prints "exit CODE"."""

    def __init__(self, cordon, *words, cwd=None, size=(120, 40)):
        self.socket, self.env = cordon.home / f"tmux-{next(numbers)}", cordon.env
        script = f"cordon {shlex.join(map(str, words))}; echo exit $?; read _"
        self.tmux("-u", "-f", "/dev/null", "new", "-d", "-x", size[0], "-y", size[1], "-c", cwd or cordon.home, "sh", "-c", script)

    def tmux(self, *words):
        return subprocess.run(["tmux", "-S", self.socket, *map(str, words)], env=self.env, check=True, text=True, capture_output=True).stdout

    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, *texts):
        """Waits for any of them."""
        deadline = time.monotonic() + PATIENCE
        while not any(text in self.text() for text in texts):
            assert time.monotonic() < deadline, f"no {texts} in:\n{self.text()}"
            time.sleep(0.02)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def ask(self, name):
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    def close(self):
        self.tmux("kill-server")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        subprocess.run(["tmux", "-S", self.socket, "kill-server"], capture_output=True)
