"""The demo's service: prices each order, and adds it to a journal that it shares with batch."""
import fcntl
import json
import signal
import socket
import sys
from typing import TextIO


def price_order() -> str:
    return json.dumps(sorted((i * 7919 % 1000, i / 7) for i in range(3000)))


def record_order(journal: TextIO, order: str) -> None:
    fcntl.flock(journal, fcntl.LOCK_EX)
    print(order[:60], file=journal, flush=True)
    fcntl.flock(journal, fcntl.LOCK_UN)


def main(scratch: str) -> None:
    listener = socket.create_server(f"{scratch}/checkout", family=socket.AF_UNIX)
    client, _ = listener.accept()
    with open(f"{scratch}/orders.log", "a") as journal:
        while client.recv(100):
            record_order(journal, price_order())
            client.sendall(b"done\n")
    signal.pause()


if __name__ == "__main__":
    main(sys.argv[1])
