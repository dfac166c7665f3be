"""PHP-FPM on a socket of its own, and a client for it, for tests and benchmarks."""
import contextlib
import socket
import struct
from pathlib import Path

from recording import Process, started

BEGIN, END, PARAMETERS, STDIN, STDOUT = 1, 3, 4, 5, 6
RESPONDER = 1
OPCACHE = ("-d", "zend_extension=opcache", "-d", "opcache.enable_cli=1",
           "-d", "opcache.file_update_protection=0")
MODES = {
    "plain": (),
    "opcache": OPCACHE,
    "tracing JIT": (*OPCACHE, "-d", "opcache.jit=tracing", "-d", "opcache.jit_buffer_size=16M"),
    "function JIT": (*OPCACHE, "-d", "opcache.jit=function", "-d", "opcache.jit_buffer_size=16M"),
}
PROGRAM = next(Path("/usr/sbin").glob("php-fpm8*"), Path("php-fpm"))


def fpm(directory: Path, *flags: str,
        requests_a_worker: int = 0) -> contextlib.AbstractContextManager[Process]:
    """Gives the master, which has one worker at a time."""
    (directory / "fpm.conf").write_text(
        f"[global]\nerror_log={directory}/fpm.log\n[www]\nlisten={directory}/fpm.sock\n"
        f"pm=static\npm.max_children=1\npm.max_requests={requests_a_worker}\n")
    return started([PROGRAM, "-nFR", "-y", directory / "fpm.conf", *flags],
                   (directory / "fpm.sock").exists)


def request(directory: Path, script: Path, **parameters: object) -> str:
    """Gives the response, with its headers."""
    def packet(kind: int, body: bytes = b"") -> bytes:
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    parameters = {"SCRIPT_FILENAME": script, "REQUEST_METHOD": "GET", **parameters}
    pairs = b"".join(struct.pack(">II", len(name) | 1 << 31, len(str(value)) | 1 << 31) +
                     f"{name}{value}".encode() for name, value in parameters.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(directory / "fpm.sock"))
        connection.sendall(packet(BEGIN, struct.pack(">H6x", RESPONDER)) +
                           packet(PARAMETERS, pairs) + packet(PARAMETERS) + packet(STDIN))
        replies, output, kind = connection.makefile("rb"), b"", 0
        while kind != END:
            kind, size, padding = struct.unpack(">xBxxHBx", replies.read(8))
            body = replies.read(size + padding)[:size]
            output += body if kind == STDOUT else b""
        return output.decode()
