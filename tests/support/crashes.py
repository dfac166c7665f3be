"""Noticing that lookback or a companion crashed, or that a sanitizer spoke, whoever started it."""
import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

OURS = r"lookback(?:-upload|-metrics|-static)?"
# With these the tests end it themselves.
ENDINGS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
SIGNS = re.compile("|".join([
    r"\b[A-Z][a-zA-Z]+Sanitizer\b",
    r": runtime error: ",
    # As a recorder, bash and a guest's kernel tell of a crash.
    r"lookback-(?:upload|metrics) crashed with",
    r"\d+ (?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception)"
    rf" +(?:\(core dumped\) )?\S*\b{OURS} ",
    r"fatal signal \d+\.\n.* Comm: lookback\b",
    r"\] Oops: ",
    # The status of a script, or of a command under `run`, where the test expected another.
    r"exit status 13[2-69]\b",
]))


def sign_in(text):
    """The words that tell of a crash or are a sanitizer's, or None."""
    found = SIGNS.search(text)
    return found and found[0]


def is_crash(status):
    """`run` passes on its command's crash as a positive status, so that is none of lookback's."""
    return status is not None and status < 0 and -status not in ENDINGS


def assert_sound(status, messages):
    sign = sign_in(messages)
    assert not is_crash(status) and not sign, f"{sign or status}\n{messages}"


class Process(subprocess.Popen):
    """Stands in for Popen, and keeps what each process that may run our code said."""
    started = []

    def __init__(self, args, *more, **options):
        self.said, self.logs, self.is_ours = [], [], False
        super().__init__(args, *more, **options)
        words = [args] if isinstance(args, (str, bytes, os.PathLike)) else args
        self.is_ours = any(re.search(rf"/({OURS}|marks)(\s|$)|/tests/unit/", os.fsdecode(word))
                           for word in words)
        if self.is_ours:
            names = (getattr(options.get(stream), "name", None) for stream in ("stdout", "stderr"))
            self.logs = [Path(name).absolute() for name in names if isinstance(name, str)]
            Process.started.append(self)

    def communicate(self, *arguments, **options):
        try:
            output, messages = super().communicate(*arguments, **options)
        except subprocess.TimeoutExpired as timeout:
            self._hear(timeout.stderr)
            raise
        self._hear(messages)
        return output, messages

    def wait(self, *arguments, **options):
        status = super().wait(*arguments, **options)
        self._read_logs()  # before another process takes them over
        return status

    def __exit__(self, *failure):
        self._drain()
        return super().__exit__(*failure)

    def _hear(self, messages):
        if self.is_ours and messages:
            self.said.append(os.fsdecode(messages))

    def _drain(self):
        if self.is_ours and self.stderr and not self.stderr.closed:
            os.set_blocking(self.stderr.fileno(), False)
            with contextlib.suppress(BlockingIOError):
                self._hear(os.read(self.stderr.fileno(), 1 << 20))

    def _read_logs(self):
        for log in self.logs:
            with contextlib.suppress(OSError):
                if log.is_file():
                    self._hear(log.read_bytes())

    def harm(self):
        """What shows that it crashed or that a sanitizer spoke, or None."""
        if is_crash(self.poll()):
            return f"killed by signal {-self.returncode}: {self.args}"
        self._drain()
        self._read_logs()
        return sign_in("\n".join(self.said))
