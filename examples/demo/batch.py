"""The demo's culprit: quiet for a while, then it uploads the journal with that locked."""
import fcntl
import signal
import sys
import time
from typing import TextIO

QUIET_SECONDS = 5
UPLOAD_SECONDS = 1.2


def upload_journal() -> None:
    """Stands for a slow store."""
    time.sleep(UPLOAD_SECONDS)


def archive_orders(journal: TextIO) -> None:
    fcntl.flock(journal, fcntl.LOCK_EX)
    upload_journal()
    journal.truncate(0)
    fcntl.flock(journal, fcntl.LOCK_UN)


def main(scratch: str) -> None:
    time.sleep(QUIET_SECONDS)
    with open(f"{scratch}/orders.log", "a") as journal:
        archive_orders(journal)
    signal.pause()


if __name__ == "__main__":
    main(sys.argv[1])
