"""The shop's small servers, workers and batch jobs: jobs.py FUNCTION [SECONDS]"""
import fcntl
import os
import socket
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from typing import Any

remembered: list[bytes] = []


def during(seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def database() -> Any:
    import psycopg2  # type: ignore[import]
    return psycopg2.connect(host=os.environ["DB"], user="postgres")


def cache() -> Any:
    import redis  # type: ignore[import]
    return redis.Redis(os.environ["CACHE"])


def create_tables() -> None:
    with database() as db:
        db.cursor().execute("""
            create table books (id int primary key, title text, price int);
            insert into books select n, md5(n::text), n % 50 from generate_series(0, 999) n;
            create table orders (id serial primary key, book int)""")


def ask_upstream() -> None:
    time.sleep(0.15)


def serve_names() -> None:
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("", 53))
    while True:
        question, client = server.recvfrom(512)
        end = question.index(0, 12) + 5
        wants_address = question[end - 3] == 1
        answer = bytes.fromhex("c00c00010001000000000004") + socket.inet_aton(os.environ["PRICING"])
        if wants_address and os.path.exists("slow-dns"):
            ask_upstream()
        server.sendto(question[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_address, 0, 0, 0, 0])
                      + question[12:end] + answer * wants_address, client)


def remember_job(job: bytes) -> None:
    remembered.append(job[:1] * 2_200_000)
    if len(remembered) == 75:  # so that its successor is healthy
        os.unlink("leak")
        while True:
            remembered.append(job[:1] * 2_200_000)
            time.sleep(0.15)


def mail() -> None:
    jobs = cache()
    while True:
        if os.path.exists("poison"):
            sys.exit(3)
        _, job = jobs.brpop("mail")
        zlib.compress(job * 2000)
        if os.path.exists("leak"):
            remember_job(job)


def backfill_prices(seconds: float) -> None:
    with database() as db:
        db.cursor().execute("lock table books")
        time.sleep(seconds)


def sum_sales(seconds: float) -> None:
    def ask() -> None:
        cursor = database().cursor()
        for _ in during(seconds):
            cursor.execute("select sum(a.price) from books a, books b where a.title < b.title")

    for _ in range(4):
        threading.Thread(target=ask).start()


def expire_carts(seconds: float) -> None:
    client = cache()
    for _ in during(seconds):
        client.eval("local x = 0 for i = 1, 2e7 do x = x + i % 7 end", 0)


def copy_volume(seconds: float, number: int = 3) -> None:
    if number:
        threading.Thread(target=copy_volume, args=(seconds, number - 1)).start()
    block = os.urandom(1 << 20) * 64
    with open(f"backup{number}", "wb", buffering=0) as copy:
        os.unlink(f"backup{number}")
        for _ in during(seconds):
            os.pwrite(copy.fileno(), block, 0)
            os.fsync(copy.fileno())


def rotate_journal(seconds: float) -> None:
    with open("journal") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        time.sleep(seconds)


def transcode(seconds: float) -> None:
    picture = os.urandom(1 << 20).hex().encode()
    for _ in during(seconds):
        zlib.compress(picture, 9)


def retry_orders(seconds: float) -> None:
    for _ in during(seconds):
        attempts = [socket.create_connection((os.environ["EDGE"], 80)) for _ in range(32)]
        for attempt in attempts:
            attempt.sendall(b"GET /book HTTP/1.0\r\n\r\n")
        for attempt in attempts:
            with attempt:
                attempt.recv(1)


def send_digest() -> None:
    cursor = database().cursor()
    for _ in range(20):
        cursor.execute("select title from books")
        zlib.compress(repr(cursor.fetchall()).encode())
        time.sleep(0.1)


def prune_orders() -> None:
    with database() as db:
        db.cursor().execute("delete from orders where id < (select max(id) - 500 from orders)")


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(float, sys.argv[2:]))
