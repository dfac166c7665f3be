#!/usr/bin/python3
"""Whether real programs' waits name the connection and the container that they waited on.

Clients in one network namespace reach servers in another, through DNAT and masquerade in a third.
Each reply is held up for 200 ms. nginx is measured twice: idle, and while other requests keep its
sleeps short, so that only a sampled wait's `since_request` can show the slow reply.
"""
import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import LOOKBACK, Words, build, verdict
from recording import container, own_cgroup, recorder, started
from workloads import postgres_directory

FRONT, SERVERS = "10.9.9.9", "10.1.0.2"
URL = f"http://{FRONT}:80/slow"
SLOW_NS = 150 * 10**6
HUB = f"""
    ip link add hub0 up type bridge
    ip address add 10.1.0.1/24 dev hub0
    echo 1 >/proc/sys/net/ipv4/ip_forward
    nft 'add table ip nat
         add chain ip nat in {{ type nat hook prerouting priority -100; }}
         add chain ip nat out {{ type nat hook postrouting priority 100; }}
         add rule ip nat in ip daddr {FRONT} dnat to {SERVERS}
         add rule ip nat out ct status dnat masquerade'
"""
SPOKE = """
    ip link set lo up; ip link set eth0 up
    ip address add 10.1.0.{}/24 dev eth0; ip route add default via 10.1.0.1
"""
FILES = {
    "nginx.conf": """daemon off; pid nginx.pid; error_log /dev/null; events {}
        http { access_log off; keepalive_requests 1000000;
               server { listen 80; location /slow { proxy_pass http://127.0.0.1:8000; }
                        location / { return 204; } } }""",
    "app.py": """
import http.server, time
class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.2); self.send_response(204); self.end_headers()
http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Slow).serve_forever()""",
    "get.py": f"""
import http.client, sys
connection = http.client.HTTPConnection("{FRONT}", timeout=9)
for _ in range(int(sys.argv[2])):
    connection.request("GET", sys.argv[1]); connection.getresponse().read()""",
    "get.js": f"(async () => {{ for (let i = 0; i < 5; i++) await fetch('{URL}') }})()",
    "get.go": f"""package main; import "net/http"
        func main() {{ for i := 0; i < 5; i++ {{ http.Get("{URL}") }} }}""",
    "Get.java": f"""import java.net.http.*;
        class Get {{ public static void main(String[] words) throws Exception {{
            var client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
            for (int i = 0; i < 5; i++)
                client.send(HttpRequest.newBuilder(java.net.URI.create("{URL}")).build(),
                            HttpResponse.BodyHandlers.discarding()); }} }}""",
}
PSQL: Words = [postgres_directory() / "psql", "-h", FRONT, "-U", "postgres"]
# By container: its command, and the port and the container that it waits on five times.
CLIENTS: dict[str, tuple[Words, int, str]] = {
    "python": (["/usr/bin/python3", "get.py", "/slow", "5"], 80, "nginx"),
    "node": (["node", "get.js"], 80, "nginx"),
    "go": (["./get"], 80, "nginx"),
    "java": (["java", "Get"], 80, "nginx"),
    "redis-cli": (["redis-cli", "-h", FRONT, "-r", "5", "blpop", "none", "0.2"], 6379, "redis"),
    "psql": ([*PSQL, *["-c", "select pg_sleep(0.2)"] * 5], 5432, "postgres"),
}


def make_network(stack: contextlib.ExitStack) -> list[list[str]]:
    """How to enter the servers' namespace, and the clients'."""
    pids = []
    for _ in range(3):
        holder = stack.enter_context(subprocess.Popen(
            ["unshare", "--net", "cat"], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdin and holder.stdout
        holder.stdin.write(b"\n")
        assert holder.stdout.readline()
        pids.append(holder.pid)
    hub, *spokes = (["nsenter", "-n", "-t", str(pid)] for pid in pids)
    subprocess.run([*hub, "sh", "-ec", HUB], check=True)
    for number, spoke in enumerate(spokes, 2):
        subprocess.run([*hub, "ip", "link", "add", f"port{number}", "up", "master", "hub0", "type",
                        "veth", "peer", "eth0", "netns", spoke[-1]], check=True)
        subprocess.run([*spoke, "sh", "-ec", SPOKE.format(number)], check=True)
    return spokes


def prepare(directory: Path) -> dict[str, tuple[Words, int]]:
    """The servers, with their ports."""
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    shutil.chown(directory, "nobody")
    for name, text in FILES.items():
        Path(name).write_text(text)
    for command in (["go", "build", "get.go"], ["javac", "Get.java"],
                    [*nobody, str(postgres_directory() / "initdb"), "-D", "data", "-U", "postgres",
                     "--no-sync", "--auth=trust"]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    Path("data/pg_hba.conf").write_text("host all all 10.1.0.0/24 trust\n")
    return {
        "app": (["/usr/bin/python3", "app.py"], 8000),
        "nginx": (["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"], 80),
        "redis": (["redis-server", "--protected-mode", "no", "--logfile", "/dev/null",
                   "--save", ""], 6379),
        "postgres": ([*nobody, postgres_directory() / "postgres", "-D", "data", "-k", "", "-h",
                      SERVERS], 5432),
    }


def waits_so_far() -> list[dict[str, Any]]:
    subprocess.run([LOOKBACK, "snap", "--dir", "history", "-o", "all.lbk"], capture_output=True)
    return [json.loads(line) for line in subprocess.check_output(
        [LOOKBACK, "events", "all.lbk", "--stream", "wait"]).splitlines()]


def judge(waits: list[dict[str, Any]], name: str, target: str, peer: str, least: int) -> bool:
    slow = [wait for wait in waits
            if wait["container"] == name and wait.get("since_request", 0) > SLOW_NS]
    right = [wait for wait in slow if (wait["target"], wait["peer"]) == (target, peer)]
    senders = [wait["other"]["container"] for wait in right if "other" in wait]
    return verdict(f"{name}: {len(right)} of {len(slow)} waits on a slow reply name {target} in "
                   f"{peer}, and {senders.count(peer)} a sender there",
                   len(right) == len(slow) >= least)


def main() -> None:
    build("lookback")
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.chdir(directory))
        cgroup = stack.enter_context(own_cgroup())
        server_side, client_side = make_network(stack)

        def client(name: str, *command: str | Path) -> Words:
            return [*container(cgroup / name), *client_side, *command]

        for name, (command, port) in prepare(directory).items():
            stack.enter_context(started(
                [*container(cgroup / name), *server_side, *command],
                lambda: subprocess.check_output([*server_side, "ss", "-Hlt", f"sport = {port}"])))
        stack.enter_context(recorder(directory / "history", "--cgroup", cgroup))
        for name, (command, _, _) in CLIENTS.items():
            subprocess.run(client(name, *command), check=True, stdout=subprocess.DEVNULL)
        waits = waits_so_far()
        met = [judge(waits, name, f"{FRONT}:{port}", peer, 4)
               for name, (_, port, peer) in CLIENTS.items()]
        met.append(judge(waits, "nginx", "127.0.0.1:8000", "app", 16))

        print("With nginx busy, and 200 slow replies:")
        since = time.monotonic_ns()
        get = ["/usr/bin/python3", "get.py"]
        with started(client("load", *get, "/", "1000000"), lambda: True):
            for each in [subprocess.Popen(client("load", *get, "/slow", "20")) for _ in range(10)]:
                each.wait()
        met.append(judge([wait for wait in waits_so_far() if wait["time"] > since],
                         "nginx", "127.0.0.1:8000", "app", 1))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
