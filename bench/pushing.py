#!/usr/bin/python3
"""What record --push costs the recorder and its companion, and what an absent receiver does.

    bench/pushing.py [HZ...]

Three recorders watch one Python process that compiles and prints the standard library's modules,
which gives many different stacks. One does not push, one pushes to a receiver on loopback, and one
pushes each second to a port where nobody answers, so that its queue overflows. 6336 Hz makes as
many samples as 64 busy CPUs do at the default rate.
"""
import contextlib
import http.server
import json
import socket
import subprocess
import sys
import threading
import time
from typing import Any

from fleet import Recorder
from harness import LOOKBACK, build, cpu_seconds, status_bytes, verdict

SETTLING, SECONDS = 5, 30
BUSY = """
import ast, pathlib
while True:
    for path in pathlib.Path(ast.__file__).parent.glob("*.py"):
        tree = ast.parse(path.read_bytes())
        compile(tree, path, "exec"), ast.unparse(tree)
"""


class Receiver(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    sizes: list[int] = []

    def do_POST(self) -> None:
        self.sizes.append(len(self.rfile.read(int(self.headers["Content-Length"]))))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def status(recorder: Recorder) -> Any:
    return json.loads(subprocess.check_output(
        [LOOKBACK, "status", "--dir", recorder.directory, "--format", "json"]))


def gaps(recorder: Recorder) -> set[str]:
    """Their reasons, but for the kernel's own, which drops the odd sample under any recorder."""
    lines = subprocess.run([LOOKBACK, "events", "--dir", recorder.directory, "--stream", "gap"],
                           capture_output=True, check=True).stdout.splitlines()
    return {json.loads(line)["reason"] for line in lines} - {"dropped by the kernel"}


def measure(frequency: str) -> bool:
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver))
        threading.Thread(target=server.serve_forever).start()
        stack.callback(server.shutdown)
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY]))
        stack.callback(busy.kill)
        ways: dict[str, list[str]] = {
            "plain": [], "pushing": ["--push", f"http://127.0.0.1:{server.server_port}"],
            "unanswered": ["--push", f"http://127.0.0.1:{silent.getsockname()[1]}",
                           "--push-interval", "1s"]}
        recorders = {name: Recorder(stack, busy.pid, "-F", frequency, "--cpu-budget", "off", *flags)
                     for name, flags in ways.items()}
        time.sleep(SETTLING)
        Receiver.sizes.clear()
        before = {name: cpu_seconds(each.process.pid) for name, each in recorders.items()}
        samples = status(recorders["pushing"])["streams"]["cpu"]["events"]
        time.sleep(SECONDS)
        found = {name: status(each) for name, each in recorders.items()}
        samples = found["pushing"]["streams"]["cpu"]["events"] - samples
        print(f"{frequency} Hz, {samples / SECONDS:,.0f} samples a second")
        for name, each in recorders.items():
            print(f"  {name:14} {(cpu_seconds(each.process.pid) - before[name]) / SECONDS:7.3%}"
                  f" of a CPU, {status_bytes(each.process.pid, 'RssAnon') / 1e6:5.1f} MB of heap,"
                  f" {found[name]['gaps']} gaps")
        # It starts with the first period, so all of its time counts.
        companion = recorders["pushing"].companions()["lookback-push"]
        print(f"  {'lookback-push':14} {cpu_seconds(companion) / SECONDS:7.3%} of a CPU,"
              f" {status_bytes(companion, 'RssAnon') / 1e6:5.1f} MB of heap at rest,"
              f" {status_bytes(companion, 'VmHWM') / 1e6:.1f} MB resident at most")
        print(f"  sent {sum(Receiver.sizes) / SECONDS / 1e3:,.1f} kB a second, in requests of up to"
              f" {max(Receiver.sizes) / 1e3:,.0f} kB")
        reasons = set().union(*map(gaps, recorders.values()))
        queue, start = found["unanswered"]["pushes"], time.monotonic()
        recorders["unanswered"].process.terminate()
        recorders["unanswered"].process.wait()
        print(f"  unanswered: {queue['queued_bytes'] / 1e6:.1f} MB queued, {queue['dropped']:,}"
              f" events dropped, stopped in {time.monotonic() - start:.1f} s")
    return all([
        verdict(f"the recorders keep up {sorted(reasons) or ''}".strip(), not reasons),
        verdict("only the queue that overflows drops events",
                queue["dropped"] > 0 and not found["pushing"]["pushes"]["dropped"])])


def main() -> int:
    build("lookback", "lookback-push")
    return not all([measure(frequency) for frequency in sys.argv[1:] or ("99", "6336")])


if __name__ == "__main__":
    sys.exit(main())
