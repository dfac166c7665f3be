"""The system on which explain is tuned.

    edge (nginx) -> catalog (Flask, gunicorn) -> cache (redis), db (PostgreSQL), dns, pricing
                 -> search (Express) -> stock (Go)
                 -> pricing (Tomcat)
    mailer (Python, under a shell that restarts it) takes jobs from cache.
"""
import functools
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import Words, conda_programs
from staging.site import Site, sh
from staging.system import Incident, System
from workloads import postgres_directory

SOURCES = Path(__file__).parent
SERVICES = ["dns", "cache", "db", "stock", "pricing", "search", "catalog", "edge"]
TOMCAT = ".:/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar"
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
NGINX = """
daemon off; pid edge.pid; error_log stderr crit;
events {{}}
http {{
    access_log off; proxy_http_version 1.1; proxy_set_header Connection "";
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    upstream search {{ server {search} max_fails=0; keepalive 8; }}
    server {{
        location /search {{ proxy_pass http://search; }}
        location /price {{ proxy_pass http://{pricing}; }}
        location / {{ proxy_pass http://{catalog}; }}
    }}
}}
"""
Trouble = Callable[[Site, float], object]


@functools.cache
def python_programs() -> Path:
    return conda_programs("python=3.12", "flask", "gunicorn", "psycopg2", "redis-py", "requests")


def job(*words: str | float) -> Words:
    return [python_programs() / "python", "jobs.py", *map(str, words)]


def prepare(site: Site) -> None:
    home = site.directory
    shutil.copytree(SOURCES, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    home.chmod(0o755)
    site.environment = {name.upper(): site.address(name) for name in SERVICES} | {"no_proxy": "*"}
    site.resolver = home / "resolv.conf"
    site.resolver.write_text(f"nameserver {site.address('dns')}\n")
    (home / "edge.conf").write_text(NGINX.format(**site.addresses))
    (home / "data").mkdir()
    shutil.chown(home / "data", "nobody")
    commands: list[Words] = [
        ["javac", "-J-XX:TieredStopAtLevel=1", "-cp", TOMCAT, "Pricing.java"],
        ["go", "build", "-o", "stock", "stock.go"],
        ["npm", "install", "--silent", "--ignore-scripts", "--prefix", ".", "express@5.3.0"],
        [*AS_NOBODY, postgres_directory() / "initdb", "-D", "data", "-U", "postgres", "--no-sync",
         "--auth=trust", "--locale=C"],
    ]
    for command in commands:
        subprocess.run(command, cwd=home, check=True, stdout=subprocess.DEVNULL)
    (home / "data/pg_hba.conf").write_text("host all all 10.77.0.0/24 trust\n")


def start_pricing(site: Site) -> None:
    site.start("pricing", "java", "-Xmx128m", "-XX:+UseG1GC", "-cp", TOMCAT, "Pricing")
    site.wait_for("pricing", "/price")


def start_search(site: Site) -> None:
    site.start("search", "node", "search.js", memory_mib=300)
    site.wait_for("search", "/search")


def start_catalog(site: Site, version: int = 1) -> None:
    site.start("catalog", python_programs() / "gunicorn", "--bind=:80", "--reuse-port",
               "--threads=8", "catalog:app", version=version)
    site.wait_for("catalog", "/book")


def start_mailer(site: Site) -> None:
    site.start("mailer", "sh", "-c", 'while :; do "$@"; sleep 0.2; done', "sh", *job("mail"),
               memory_mib=200)


def start(site: Site) -> None:
    prepare(site)
    site.start("dns", *job("serve_names"))
    site.start("cache", "redis-server", "--protected-mode", "no", "--save", "")
    site.start("db", *AS_NOBODY, postgres_directory() / "postgres", "-D", "data", "-k", "",
               "-c", "listen_addresses=*")
    site.start("stock", "./stock")
    start_pricing(site)
    site.run_for(60, "migrate", *job("create_tables"))
    start_search(site)
    start_catalog(site)
    start_mailer(site)
    site.start("edge", "/usr/sbin/nginx", "-e", "stderr", "-p", ".", "-c", "edge.conf")
    site.wait_for("edge", "/book")


def restart(name: str, begin: Callable[[Site], None]) -> Callable[[Site], None]:
    def again(site: Site) -> None:
        site.containers[name].remove()
        begin(site)
    return again


def deploy(site: Site, version: int = 1) -> None:
    """Rolling: the old one serves until the new one does."""
    old = site.containers["catalog"]
    start_catalog(site, version)
    time.sleep(2)
    old.process.terminate()
    old.process.wait()
    old.remove()


def bad_deploy(site: Site, seconds: float) -> None:
    deploy(site, 2)
    time.sleep(seconds)


def fault(service: str, name: str, times: int = 1, pause: float = 0) -> Trouble:
    """Has a service do something unusual, for that long in all."""
    def stage(site: Site, seconds: float) -> None:
        for _ in range(times):
            end = time.monotonic() + seconds / times
            site.get(service, f"/fault/{name}/{round((seconds / times - pause) * 1000)}")
            time.sleep(max(end - time.monotonic(), 0))
    return stage


def batch(name: str, task: str, weight: int = 1, memory_mib: int | None = None) -> Trouble:
    return lambda site, seconds: site.run_for(seconds + 2, name, *job(task, seconds), weight=weight,
                                              memory_mib=memory_mib)


def command(name: str, *words: str, weight: int = 1) -> Trouble:
    return lambda site, seconds: site.run_for(seconds, name, *words, weight=weight)


def flag(name: str) -> Trouble:
    """For the programs that take no requests of ours: they look for a file."""
    def stage(site: Site, seconds: float) -> None:
        (site.directory / name).touch()
        time.sleep(seconds)
        (site.directory / name).unlink(missing_ok=True)
    return stage


def lose_packets(name: str, percent: int) -> Trouble:
    def stage(site: Site, seconds: float) -> None:
        with site.dropping(name, f"meta l4proto tcp numgen random mod 100 < {percent}"):
            time.sleep(seconds)
    return stage


def throttle(site: Site, seconds: float) -> None:
    site.containers["catalog"].limit_cpu(5)
    time.sleep(seconds)
    site.containers["catalog"].limit_cpu(None)


def freeze(site: Site, seconds: float) -> None:
    site.containers["cache"].signal(signal.SIGSTOP)
    time.sleep(seconds)
    site.containers["cache"].signal(signal.SIGCONT)


def crash_at_start(site: Site, seconds: float) -> None:
    end = time.monotonic() + seconds
    site.containers["stock"].remove()
    while time.monotonic() < end:
        site.run_for(2, "stock", "./stock", "--warehouse=missing")
        time.sleep(0.5)
    site.start("stock", "./stock")


def thrash(site: Site, seconds: float) -> None:
    site.containers["catalog"].limit_memory(110)
    fault("catalog", "covers")(site, seconds)
    site.containers["catalog"].limit_memory(2000)


def write_covers(site: Site) -> None:
    sh("dd", "if=/dev/urandom", f"of={site.directory}/covers", "bs=1M", "count=200", "status=none",
       "oflag=direct")


def start_with_covers(site: Site) -> None:
    write_covers(site)
    start(site)


INCIDENTS = [
    Incident("java-lock-eight-times", 12, fault("pricing", "reload", 8, 0.8), "wait", "pricing",
             "Pricing.reloadRates"),
    Incident("java-lock-once", 0.25, fault("pricing", "reload"), "wait", "pricing",
             "Pricing.reloadRates"),
    Incident("java-pool-exhausted", 4, fault("pricing", "export"), "wait", "pricing",
             "Pricing.exportStatements"),
    Incident("java-slow-downstream", 6, fault("pricing", "tax"), "wait", "pricing",
             "Pricing.askTaxOffice"),
    Incident("java-regex", 5, fault("pricing", "coupon"), "cpu contention", "pricing",
             "Pricing.validateCoupon"),
    Incident("java-collections", 7, fault("pricing", "cache"), "gc", "pricing",
             "Pricing.cacheEverything"),
    Incident("java-deadlock", 8, fault("pricing", "deadlock"), "wait", "pricing",
             "Pricing.transferCredit Pricing.auditRates", restart("pricing", start_pricing)),
    Incident("go-slow-downstream", 6, fault("stock", "warehouse"), "wait", "stock", calm_before=25),
    Incident("go-cpu", 4, fault("stock", "recount"), "cpu contention", "stock",
             "main.recountShelves"),
    Incident("go-crashes-at-start", 7, crash_at_start, "process", "stock"),
    Incident("node-hashes-on-the-loop", 1.5, fault("search", "hash"), "cpu wait", "search",
             "hashPassword"),
    Incident("node-waits-for-a-child", 1.2, fault("search", "convert"), "wait", "search",
             "convertImage"),
    Incident("node-parses-often", 8, fault("search", "feed", 8, 0.65), "cpu wait", "search",
             "parseFeed"),
    Incident("node-leak", 17, fault("search", "leak"), "memory", "search", "rememberQuery",
             restart("search", start_search)),
    Incident("open-transaction", 4, batch("migrate", "backfill_prices"), "wait", "migrate",
             "backfill_prices"),
    Incident("costly-query", 5, batch("reports", "sum_sales"), "cpu contention", "db reports"),
    Incident("redis-script", 3, batch("reports", "expire_carts"), "cpu wait", "cache reports"),
    Incident("redis-frozen", 2, freeze, "wait", "cache"),
    Incident("backup", 8, batch("backup", "copy_volume"), "disk", "backup", "copy_volume"),
    Incident("file-lock", 2.5, batch("rotate", "rotate_journal"), "wait", "rotate",
             "rotate_journal"),
    Incident("python-leak", 18, flag("leak"), "memory", "mailer", "remember_job"),
    Incident("worker-exits", 7, flag("poison"), "process", "mailer"),
    Incident("fork-loop", 5, command("cleanup", "./cleanup.sh", weight=4), "process", "cleanup"),
    Incident("new-container", 8, batch("thumbnails", "transcode", 20), "cpu contention",
             "thumbnails", "transcode"),
    Incident("python-lock", 1, fault("catalog", "menu"), "wait", "catalog", "refresh_menu"),
    Incident("gil-convoy", 5, fault("catalog", "sitemap"), "cpu wait", "catalog", "build_sitemap"),
    Incident("python-collections", 5, fault("catalog", "graph"), "gc", "catalog", "link_authors"),
    Incident("slow-dns", 5, flag("slow-dns"), "wait network", "dns", "ask_upstream"),
    Incident("packet-loss", 6, lose_packets("cache", 20), "network", "cache catalog"),
    Incident("listen-queue", 4, fault("pricing", "pause"), "network", "pricing"),
    Incident("retry-storm", 6, batch("mobile", "retry_orders", 4), "cpu contention", "mobile",
             "retry_orders"),
    Incident("cpu-limit", 5, throttle, "throttling", "catalog"),
    Incident("reclaim", 6, thrash, "memory", "catalog", "read_cover"),
    Incident("ramp", 40, fault("catalog", "history"), "cpu", "catalog", "scan_history"),
    Incident("lasting-cost", 70, fault("catalog", "debug"), "cpu", "catalog", "dump_request",
             calm_before=8),
    Incident("dear-deploy", 15, bad_deploy, "cpu process", "catalog", "sanitize_html", deploy),
]

SYSTEM = System(start_with_covers, "edge",
                ["/book", "/book", "/order", "/search", "/search", "/price"], 36, INCIDENTS,
                [deploy, lambda site: site.run_for(20, "digest", *job("send_digest")),
                 restart("mailer", start_mailer),
                 lambda site: site.run_for(20, "vacuum", *job("prune_orders"))])
