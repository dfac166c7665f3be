"""Charges cards, on one event loop. A file in switches/ turns a fault on."""
import mmap
import os
import re
import time
import urllib.request
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

AUDIT = os.open("audit", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
RECORD = mmap.mmap(-1, 4096)  # aligned, as O_DIRECT needs
receipts: list[bytes] = []


def write_audit() -> None:
    os.pwrite(AUDIT, RECORD, 0)


def keep_receipt() -> None:
    receipts.append(b"r" * 1_500_000)


def fetch_rates(ms: int) -> None:
    urllib.request.urlopen(f"http://{os.environ['PARTNER']}/{ms}").read()


def check_address(ms: int) -> None:
    end = time.monotonic() + ms / 1000
    while time.monotonic() < end:
        re.match(r"(\w+\s?)+$", "Llanfairpwllgwyngy!")


async def charge(request: web.Request) -> web.Response:
    async with request.app["fraud"].get("/fraud/score") as reply:
        score = await reply.text()
    write_audit()
    if os.path.exists("switches/receipts"):
        keep_receipt()
    return web.json_response({"score": score})


async def administer(request: web.Request) -> web.Response:
    task = {"rates": fetch_rates, "address": check_address}[request.match_info["task"]]
    task(int(request.match_info["ms"]))
    return web.Response()


async def connect(app: web.Application) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(f"http://{os.environ['FRAUD']}",
                                     raise_for_status=True) as app["fraud"]:
        yield


if __name__ == "__main__":
    application = web.Application()
    application.cleanup_ctx.append(connect)
    application.add_routes([web.get("/payments/charge", charge),
                            web.get("/payments/{task}/{ms}", administer)])
    web.run_app(application, port=80)
