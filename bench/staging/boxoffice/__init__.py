"""The system on which explain is scored. Do not tune on it.

    gate (HAProxy) -> pages (Slim, PHP-FPM) -> cache (memcached), ledger (MariaDB),
                                               queue (beanstalkd) -> printer (Perl)
                   -> booking (Sinatra, Puma) -> ledger, names (dnsmasq), payments, shipper (Perl)
                   -> payments (aiohttp) -> fraud (Jetty)

Pages, ledger and queue talk over Unix sockets, and shipper reads booking's log from a FIFO.
The partner stands for another company's service, and is not recorded.
"""
import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from staging.boxoffice.services import resolve_by, sql, start, start_pages, start_payments
from staging.site import Site, sh
from staging.system import Incident, System

Trouble = Callable[[Site, float], object]


def ask(*paths: str, times: int = 1, pause: float = 0) -> Trouble:
    """Sends unusual requests, all at once, that take that long in all."""
    def stage(site: Site, seconds: float) -> None:
        ms = round((seconds / times - pause) * 1000)
        for _ in range(times):
            with ThreadPoolExecutor(len(paths)) as pool:
                assert all(pool.map(lambda path: site.get("gate", f"{path}/{ms}"), paths))
            time.sleep(pause)
    return stage


def switch(name: str) -> Trouble:
    def stage(site: Site, seconds: float) -> None:
        (site.directory / "switches" / name).touch()
        time.sleep(seconds)
        (site.directory / "switches" / name).unlink(missing_ok=True)
    return stage


def neighbour(name: str, *command: str, weight: int = 1) -> Trouble:
    return lambda site, seconds: site.run_for(seconds, name, *command, weight=weight)


def refund(site: Site, seconds: float) -> None:
    site.run_for(seconds + 2, "refunds", "php", "refunds.php", f"{seconds * 1000:.0f}")


def ignore_index(site: Site, seconds: float) -> None:
    sql(site, "alter table office.seats alter index by_block ignored")
    time.sleep(seconds)
    sql(site, "alter table office.seats alter index by_block not ignored")


def leak(site: Site, seconds: float) -> None:
    """Until the OOM kill, which takes about half that long."""
    (site.directory / "switches/receipts").touch()
    site.containers["payments"].process.wait(seconds)
    (site.directory / "switches/receipts").unlink()
    site.containers["payments"].remove()
    start_payments(site)


def pause_cache(site: Site, seconds: float) -> None:
    freeze = site.containers["cache"].cgroup / "cgroup.freeze"
    freeze.write_text("1")
    time.sleep(seconds)
    freeze.write_text("0")


def limit_cpu(site: Site, seconds: float) -> None:
    site.containers["booking"].limit_cpu(2)
    time.sleep(seconds)
    site.containers["booking"].limit_cpu(None)


def limit_memory(site: Site, seconds: float) -> None:
    site.containers["printer"].limit_memory(16)
    time.sleep(seconds)
    site.containers["printer"].limit_memory(1000)


def limit_writes(site: Site, seconds: float) -> None:
    number = site.directory.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    disk = ((device.parent if (device / "partition").exists() else device) / "dev").read_text()

    def limit(iops: int) -> None:
        site.containers["payments"].set("blkio", "blkio.throttle.write_iops_device",
                                        f"{disk.strip()} {iops}", "io.max",
                                        f"{disk.strip()} wiops={iops or 'max'}")

    limit(6)
    time.sleep(seconds)
    limit(0)


def lose_packets(site: Site, seconds: float) -> None:
    with site.dropping("fraud", "meta l4proto tcp numgen random mod 100 < 30"):
        time.sleep(seconds)


def narrow_link(site: Site, seconds: float) -> None:
    qdisc = [*site.in_network("cache"), "tc", "qdisc"]
    sh(*qdisc, *"add dev eth0 root tbf rate 600kbit burst 4kb limit 20kb".split())
    time.sleep(seconds)
    sh(*qdisc, *"delete dev eth0 root".split())


def lose_name_server(site: Site, seconds: float) -> None:
    with site.dropping("partner", "udp dport 53"):
        resolve_by(site, "partner", "names")
        time.sleep(seconds)
        resolve_by(site, "names")


def bad_deploy(site: Site, seconds: float) -> None:
    start_pages(site, 2)
    time.sleep(seconds)


incident = functools.partial(Incident, calm_before=10)
INCIDENTS = [
    incident("listing-lock-six-times", 8, ask("/pages/listing", times=6, pause=0.8), "wait",
             "pages", "rebuildListing"),
    incident("pool-exhausted", 2.5, ask(*["/booking/export"] * 3), "wait", "booking",
             "export_attendees"),
    incident("loop-blocked", 1.2, ask("/payments/rates"), "wait", "payments", "fetch_rates"),
    incident("index-lost", 6, ignore_index, "cpu", "ledger"),
    incident("heap-nearly-full", 5, ask("/fraud/history"), "gc", "fraud", "Fraud.loadHistory"),
    incident("log-pipe-full", 5, switch("slow-upload"), "wait", "shipper", "main::upload_batch"),
    incident("workers-crash", 6, switch("category-cycle"), "process", "pages", "expandCategory"),
    incident("token-lock-once", 0.3, ask("/booking/token"), "wait", "booking", "refresh_token"),
    incident("packet-loss", 6, lose_packets, "network", "fraud payments"),
    incident("noisy-neighbour", 5,
             neighbour("posters", "perl", "workers.pl", "resize_posters", weight=30),
             "cpu contention", "posters", "main::resize_posters"),
    incident("rows-locked", 3, refund, "wait", "refunds", "refundShows"),
    incident("too-large-to-cache", 6, switch("large-venue"), "cpu", "pages", "drawSeatMap"),
    incident("write-limit", 5, limit_writes, "disk throttling", "payments", "write_audit"),
    incident("cache-paused", 0.8, pause_cache, "wait", "cache"),
    incident("collects-each-request", 5, switch("trim-heap"), "gc", "booking", "trim_heap"),
    incident("poison-job", 5, switch("bad-job"), "process", "printer"),
    incident("workers-exhausted", 3, ask(*["/pages/reviews"] * 6), "wait", "pages", "fetchReviews"),
    incident("regex", 0.4, ask("/payments/address"), "cpu", "payments", "check_address"),
    incident("name-server-lost", 5, lose_name_server, "network wait", "booking", "locate_payments"),
    incident("restore", 6, neighbour("restore", "perl", "workers.pl", "unpack_archive"), "disk",
             "restore", "main::unpack_archive"),
    incident("deadlock", 4, ask("/fraud/merge", "/fraud/split"), "wait", "fraud",
             "Fraud.mergeAccounts Fraud.splitAccounts"),
    incident("cpu-limit", 4, limit_cpu, "throttling", "booking"),
    incident("process-per-file", 4,
             neighbour("sweeper", "find", "/usr/share", "-exec", "stat", "{}", ";", weight=30),
             "process", "sweeper"),
    incident("fonts-evicted", 5, limit_memory, "memory", "printer", "main::load_glyphs"),
    incident("narrow-link", 4, narrow_link, "network", "cache pages"),
    incident("leak", 30, leak, "memory", "payments", "keep_receipt"),
    incident("ramp", 55, switch("duplicates"), "cpu", "booking", "find_duplicate"),
    incident("query-per-seat", 8, bad_deploy, "cpu wait process", "pages", "loadEachSeat",
             start_pages),
]

SYSTEM = System(start, "gate",
                ["/show", "/show", "/ticket", "/booking/shows", "/booking/buy", "/payments/charge"],
                30, INCIDENTS,
                [start_pages, lambda site: sql(site, "analyze table office.shows"),
                 lambda site: site.run_for(20, "checksums", "sha256sum", "pages.php", "audit")])
