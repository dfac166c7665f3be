"""OTLP profiles, as the official decoder reads them."""
import atexit
import collections
import functools
import gzip
import json
import subprocess
from pathlib import Path

from support.tools import need_conda

PATH = "/v1development/profiles"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
ACCEPTED = 200, PROTOBUF, b""


def partial_success(rejected, message):
    inner = bytes([0x08, rejected, 0x12, len(message)]) + message
    return 200, PROTOBUF, bytes([0x0a, len(inner)]) + inner


@functools.cache
def _decoder():
    python = need_conda("python", "python", "opentelemetry-proto")
    process = subprocess.Popen([python, "-I", Path(__file__).with_name("otlp_decoder.py")],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def decode(request):
    """Its profiles. It fails unless the request keeps all the protocol's rules."""
    print(request.hex(), file=_decoder().stdin, flush=True)
    profiles = json.loads(_decoder().stdout.readline())
    assert isinstance(profiles, list), profiles
    return profiles


def received(requests):
    """The profiles in a server's requests."""
    return [profile for request in requests for profile in decode(
        gzip.decompress(request.body) if request.headers["Content-Encoding"] else request.body)]


def samples(profiles, kind=None):
    return [sample for profile in profiles if kind in (None, profile["type"])
            for sample in profile["samples"]]


def nanoseconds(profiles, kind):
    """By service."""
    sums = collections.Counter()
    for profile in profiles:
        sums[profile["resource"]["service.name"]] += (profile["period"] or 1) * sum(
            sample["value"] for sample in samples([profile], kind))
    return +sums
