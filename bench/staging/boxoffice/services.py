"""How each of the box office's containers starts."""
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import Words
from staging.site import Site, sh

NAMES = ["partner", "names", "cache", "ledger", "fraud", "payments", "booking"]
JETTY_PARTS = ["server", "http", "io", "util"]
JETTY = ":".join([".", "/usr/share/java/servlet-api.jar",
                  *(f"/usr/share/java/jetty9-{part}.jar" for part in JETTY_PARTS)])
MARIADB = ["--no-defaults", "--user=nobody", "--innodb-log-file-size=16M"]


def prepare(site: Site) -> None:
    home = site.directory
    shutil.copytree(Path(__file__).parent, home, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("__*"))
    home.chmod(0o755)
    (home / "switches").mkdir()
    os.mkfifo(home / "booking.fifo")
    site.environment = {name.upper(): site.address(name) for name in NAMES}
    site.environment |= {"SITE": str(home), "no_proxy": "*", "http_proxy": "", "all_proxy": ""}
    site.resolver = home / "resolv.conf"
    resolve_by(site, "names")
    commands: list[Words] = [
        ["javac", "-J-XX:TieredStopAtLevel=1", "-cp", JETTY, "Fraud.java"],
        ["mariadb-install-db", *MARIADB, f"--datadir={home}/data", "--skip-test-db"],
        # Past the page cache, so that the pages are charged to the container that reads them.
        ["dd", "if=/dev/urandom", "of=fonts", "bs=1M", "count=80", "status=none", "oflag=direct"],
    ]
    for command in commands:
        subprocess.run(command, cwd=home, check=True, stdout=subprocess.DEVNULL)


def resolve_by(site: Site, *servers: str) -> None:
    (site.directory / "resolv.conf").write_text(
        "options timeout:1\n" + "".join(f"nameserver {site.address(name)}\n" for name in servers))


def wait_for_file(path: Path) -> None:
    deadline = time.monotonic() + 60
    while not path.exists():
        if time.monotonic() > deadline:
            sys.exit(f"{path} did not appear")
        time.sleep(0.05)


def sql(site: Site, statements: str) -> None:
    sh("mariadb", "--no-defaults", f"--socket={site.directory}/data/ledger.sock", text=statements)


def start_partner(site: Site) -> None:
    """Outside any container. The site ends it with the other holders of its namespaces."""
    site.namespaces["partner's server"] = subprocess.Popen(
        [*site.in_network("partner"), sys.executable, "partner.py", site.address("partner")],
        cwd=site.directory, stdin=subprocess.PIPE)


def start_ledger(site: Site) -> None:
    data = site.directory / "data"
    site.start("ledger", "/usr/sbin/mariadbd", *MARIADB, f"--datadir={data}", "--skip-grant-tables",
               "--skip-name-resolve", f"--socket={data}/ledger.sock")
    wait_for_file(data / "ledger.sock")
    sql(site, (site.directory / "schema.sql").read_text())


def start_pages(site: Site, version: int = 1) -> None:
    """It takes over the socket's name once it listens, so that a deploy loses no request."""
    old = site.containers.get("pages")
    site.start("pages", "/usr/sbin/php-fpm8.2", "--allow-to-run-as-root", "--fpm-config",
               "fpm.conf", version=version)
    wait_for_file(site.directory / "pages.new.sock")
    time.sleep(0.3)
    (site.directory / "pages.new.sock").rename(site.directory / "pages.sock")
    if old:
        time.sleep(1)
        old.remove()


def start_payments(site: Site) -> None:
    site.start("payments", "/usr/bin/python3", "payments.py", memory_mib=220)
    site.wait_for("payments", "/payments/charge")


def start_printer(site: Site) -> None:
    site.start("printer", "sh", "-c", "while :; do perl workers.pl print_tickets; sleep 0.4; done")


def start(site: Site) -> None:
    prepare(site)
    start_partner(site)
    site.start("names", "/usr/sbin/dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null",
               "--pid-file=", "--no-resolv", "--no-hosts",
               f"--address=/payments.office.test/{site.address('payments')}")
    site.start("cache", "memcached", "--user=nobody", "--threads=2")
    site.start("queue", "beanstalkd", "-l", "unix:queue.sock")
    site.start("shipper", "perl", "workers.pl", "ship_logs")
    site.start("fraud", "java", "-Xms96m", "-Xmx96m", "-XX:+UseParallelGC", "-cp", JETTY, "Fraud")
    start_ledger(site)
    start_printer(site)
    start_pages(site)
    site.start("booking", "puma", "--environment=production", "--threads=8:8",
               "--bind=tcp://0.0.0.0:80", "./booking.rb")
    site.wait_for("fraud", "/fraud/score")
    start_payments(site)
    site.wait_for("booking", "/booking/buy")
    site.start("gate", "/usr/sbin/haproxy", "-db", "-f", "gate.cfg")
    site.wait_for("gate", "/show")
    site.wait_for("gate", "/ticket")
