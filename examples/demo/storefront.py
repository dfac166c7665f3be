"""The demo's front: sends checkout 50 orders a second, and waits for each answer."""
import socket
import sys
import time


def place_order(checkout: socket.socket) -> None:
    checkout.sendall(b"order\n")
    checkout.recv(100)


def main(scratch: str, seconds: float) -> None:
    checkout = socket.socket(socket.AF_UNIX)
    end = time.monotonic() + seconds
    while checkout.connect_ex(f"{scratch}/checkout") and time.monotonic() < end:
        time.sleep(0.05)
    while time.monotonic() < end:
        place_order(checkout)
        time.sleep(0.02)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
