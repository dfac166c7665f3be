"""The shop's pages. /fault/NAME/MILLISECONDS has it do something unusual."""
import fcntl
import gc
import json
import mmap
import os
import random
import re
import threading
import time
from typing import Any

import flask  # type: ignore[import]
import psycopg2  # type: ignore[import]
import redis  # type: ignore[import]
import requests  # type: ignore[import]

app = flask.Flask(__name__)
cache = redis.Redis(os.environ["CACHE"])
own = threading.local()
menu_lock = threading.Lock()
faults: dict[str, tuple[float, float]] = {}
PAGE = app.jinja_env.from_string("{% for r in rows %}<li>{{ r[0] }}: {{ r[1] }}</li>{% endfor %}")


def fault_age(name: str) -> float:
    """How long it has been on, or 0."""
    since, until = faults.get(name, (0, 0))
    return time.monotonic() - since if time.monotonic() < until else 0


def query(sql: str, *values: object) -> list[Any]:
    if not hasattr(own, "db"):
        own.db = psycopg2.connect(host=os.environ["DB"], user="postgres")
    with own.db, own.db.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor)


def read_menu() -> bytes:
    with menu_lock:
        return cache.get("menu") or b""


def refresh_menu(seconds: float) -> None:
    with menu_lock:
        time.sleep(seconds)


def build_sitemap() -> None:
    while fault_age("sitemap"):
        "".join(f"<url>/book/{number}</url>" for number in range(10000))


def link_authors() -> None:
    authors: list[list[Any]] = [[number] for number in range(600000)]
    while fault_age("graph"):
        authors[0].append(authors[1])
        gc.collect()


def scan_history(entries: int) -> int:
    return sum(number % 7 for number in range(entries))


def dump_request(rows: list[Any]) -> None:
    for _ in range(60):
        json.dumps(rows, indent=2)


def sanitize_html(page: str) -> str:
    for _ in range(1200):
        page = re.sub(r"<(\w+)>", lambda tag: f"<{tag[1].lower()}>", page)
    return page


def read_cover() -> int:
    with open("covers", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as covers:
        return sum(covers[random.randrange(len(covers))] for _ in range(40))


def append_journal(line: str) -> None:
    with open("journal", "a") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        print(line, file=journal)


def fetch_price() -> str:
    return str(requests.get("http://pricing.shop.test/price", timeout=8).text)


@app.route("/book")  # type: ignore[misc]
def show_book() -> str:
    read_menu()
    first = random.randrange(900)
    rows = query("select title, price from books where id between %s and %s", first, first + 40)
    page = str(PAGE.render(rows=rows))
    scan_history(int(fault_age("history") * 20000))
    if fault_age("debug"):
        dump_request(rows * 3)
    if fault_age("covers"):
        read_cover()
    if os.environ["VERSION"] == "2":
        page = sanitize_html(page)
    return page + fetch_price()


@app.route("/order")  # type: ignore[misc]
def place_order() -> str:
    [(number,)] = query("insert into orders (book) values (%s) returning id", random.randrange(900))
    append_journal(str(number))
    cache.lpush("mail", number)
    return str(number)


@app.route("/fault/<name>/<int:milliseconds>")  # type: ignore[misc]
def begin_fault(name: str, milliseconds: int) -> str:
    faults[name] = time.monotonic(), time.monotonic() + milliseconds / 1000
    if name == "menu":
        refresh_menu(milliseconds / 1000)
    if name in ("sitemap", "graph"):
        threading.Thread(target=build_sitemap if name == "sitemap" else link_authors).start()
    return ""
