"""A shell in a tmux server of its own, whose screen can be read."""
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from support.tools import need, wait_until


class Terminal:
    def __init__(self, width=80, height=24, **environment):
        self.size = ["-x", str(width), "-y", str(height)]
        # A hangup's SIGCONT can cancel a stop that LeakSanitizer awaits, and it spins forever.
        self.environment = {**os.environ, "LANG": "C.UTF-8", "TZ": "UTC", "PS1": "$ ",
                            "HISTFILE": "", "ASAN_OPTIONS": "detect_leaks=0", **environment}
        self.environment.pop("TMUX", None)
        if "NO_COLOR" not in environment:
            self.environment.pop("NO_COLOR", None)

    def __enter__(self):
        # A socket's path must be short.
        self.directory = tempfile.TemporaryDirectory(prefix="lookback-tmux-")
        self.tmux("-f", os.devnull, "new-session", "-d", *self.size,
                  "env PS1='$ ' bash --norc --noprofile --noediting")
        self.shell = int(self.state("pane_pid"))
        return self

    def __exit__(self, *_):
        self.close()
        self.directory.cleanup()

    def tmux(self, *words, check=True):
        return subprocess.run([need("tmux"), "-u", "-S", f"{self.directory.name}/socket", *words],
                              env=self.environment, capture_output=True, text=True,
                              check=check).stdout

    def close(self):
        self.tmux("kill-server", check=False)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, text):
        self.tmux("send-keys", "-l", "--", text, ";", "send-keys", "Enter")

    def run(self, *command):
        self.enter(shlex.join(map(str, command)))

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, *texts, without=None):
        """Waits for a screen that has them all, and returns it."""
        def look():
            self.seen = self.screen()
            return all(text in self.seen for text in texts) and not (
                without and without in self.seen)
        try:
            wait_until(look, "they are on the screen", seconds=15)
        except AssertionError:
            raise AssertionError(f"wanted {texts}, without {without}:\n{self.seen}") from None
        return self.seen

    def program(self):
        """The pid of what the shell is running."""
        return int(Path(f"/proc/{self.shell}/task/{self.shell}/children").read_text())

    def modes(self):
        """All that a full-screen program changes."""
        flags = self.state("alternate_on} #{cursor_flag} #{keypad_cursor_flag")
        return flags, subprocess.check_output(["stty", "-g", "-F", self.state("pane_tty")])
