"""A `lookback record` in the background."""
import itertools
import json
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from support.crashes import assert_sound
from support.tools import LOOKBACK, lookback, wait_until


class Recorder:
    def __init__(self, parent, *flags, wrapper=(), env=None, may_refuse=False, program=LOOKBACK):
        self.parent = Path(parent)
        self.directory = self.parent / "recorder"
        self.flags = [str(flag) for flag in flags]
        self.wrapper, self.env, self.may_refuse = wrapper, env, may_refuse
        self.program = program
        self.numbers = itertools.count()

    def __enter__(self):
        self.log_path = self.parent / "recorder.log"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, self.program, "record", "--dir", self.directory, *self.flags],
                stderr=log, env=self.env)
        wait_until(lambda: "lookback: recording" in self.log or self.process.poll() is not None,
                   "the recorder starts")
        assert self.may_refuse or self.process.poll() is None, self.log
        return self

    def __exit__(self, failure, *_):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            assert self.process.wait(60) == 0 or failure, self.log
        assert_sound(self.process.returncode, self.log)

    @property
    def log(self):
        return self.log_path.read_text()

    def ask(self, command, *arguments, **options):
        return lookback(command, "--dir", self.directory, *arguments, **options)

    def status(self):
        return json.loads(self.ask("status", "--format", "json", status=None).stdout)

    def snap(self, *arguments):
        path = self.parent / f"snap-{next(self.numbers)}.lbk"
        self.ask("snap", "-o", path, *arguments)
        return path

    def snapshots(self, pattern="*.lbk"):
        return sorted((self.directory / "snapshots").glob(pattern))

    def settle(self):
        """Waits until all that has happened so far has had its triggered snapshot."""
        self.snap("--last", "1ms")
        wait_until(lambda: not self.status()["triggers_pending"], "no trigger is pending")

    @property
    def metrics_url(self):
        return re.search(r"serving (\S+)", self.log)[1]

    def scrape(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.metrics_url, timeout=30) as response:
            return response.read().decode()

    def metrics(self):
        lines = [line.split() for line in self.scrape().splitlines() if line[0] != "#"]
        return {name.removeprefix("lookback_"): int(value) for name, value in lines}

    def kill(self):
        self.process.kill()
        self.process.wait()


def info(snapshot):
    return json.loads(lookback("info", snapshot, "--format", "json").stdout)
