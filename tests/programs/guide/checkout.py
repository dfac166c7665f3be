"""A service: prices 100 orders a second, and keeps each in redis."""
import json
import socket
import sys
import time
import zlib


def price_order() -> str:
    return json.dumps(sorted((i * 7919 % 1000, i / 7) for i in range(200)))


def fingerprint(order: str) -> int:
    return zlib.crc32(zlib.compress(order.encode()))


def store_order(cache: socket.socket, key: int) -> None:
    cache.sendall(b"ZADD orders 1 %d\r\n" % key)
    cache.recv(100)


def main(address: str, seconds: float) -> None:
    cache = socket.socket(socket.AF_UNIX)
    end = time.monotonic() + seconds
    while cache.connect_ex(address) and time.monotonic() < end:
        time.sleep(0.01)
    while (start := time.monotonic()) < end:
        while time.monotonic() < start + 0.004:
            store_order(cache, fingerprint(price_order()))
        time.sleep(max(0.0, start + 0.01 - time.monotonic()))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
