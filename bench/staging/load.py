"""An uneven load that does not wait for its replies: load.py ADDRESS RATE LOG PATH...

Each line of the log has a request's start on the monotonic clock, its seconds, and 1 if it failed.
"""
import asyncio
import math
import random
import sys
import time
from typing import TextIO

PATIENCE = 10


async def fetch(address: str, path: str) -> bool:
    reader, writer = await asyncio.open_connection(address, 80)
    try:
        writer.write(f"GET {path} HTTP/1.0\r\nHost: shop\r\n\r\n".encode())
        return b" 200 " in (await reader.read())[:16]
    finally:
        writer.close()


async def request(address: str, path: str, log: TextIO) -> None:
    start = time.monotonic()
    try:
        failed = not await asyncio.wait_for(fetch(address, path), PATIENCE)
    except (OSError, asyncio.TimeoutError):
        failed = True
    print(f"{start:.3f} {time.monotonic() - start:.4f} {failed:d}", file=log, flush=True)


async def main(address: str, rate: str, log_path: str, *paths: str) -> None:
    pending = set()
    with open(log_path, "a") as log:
        while True:
            now = time.monotonic()
            swell = 1 + 0.3 * math.sin(now / 7) + 0.2 * math.sin(now / 53)
            # A page sometimes asks for several things at once.
            for _ in range(random.choice([1] * 7 + [2, 4])):
                task = asyncio.create_task(request(address, random.choice(paths), log))
                pending.add(task)
                task.add_done_callback(pending.discard)
            await asyncio.sleep(random.expovariate(float(rate) * swell * 9 / 13))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
