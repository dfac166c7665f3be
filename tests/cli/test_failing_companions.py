"""Whichever call fails in a companion, it gives no false answer. These tests play the recorder."""
import contextlib
import hashlib
import os
import socket
import uuid

from support.failing_calls import Failures, check_each, sample
from support.storage import WRITER, Issuer, StandIn
from support.tools import BUILD, running

UPLOAD, METRICS = BUILD / "lookback-upload", BUILD / "lookback-metrics"


@contextlib.contextmanager
def companion(*command, packet, stdin, env):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.settimeout(30)
    ours.send(packet)
    with ours, running(*command, stdin=stdin, stdout=theirs, env=env) as process:
        theirs.close()
        yield process, ours


def test_an_upload_is_whole_or_is_tried_again(tmp_path):
    failures, snapshot = Failures(tmp_path), os.urandom(200_000)
    (tmp_path / "a.lbk").write_bytes(snapshot)

    def upload(site=None, count=1):
        url = f"{server.url}/{uuid.uuid4()}.lbk"
        environment = {**failures.environment(site, count), "no_proxy": "*",
                       "AWS_CA_BUNDLE": str(tmp_path / "a.lbk")}  # read, but unused without TLS
        with (tmp_path / "a.lbk").open() as file, companion(
                UPLOAD, url, "us-east-1", stdin=file, env=environment,
                packet="\0".join([*packet, ""]).encode()) as (process, recorder):
            assert process.wait(30) >= 0, f"signal {-process.returncode}"
            # Where it left our packet unread, that is reported once, ahead of its answer.
            recorder.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            verdict = recorder.recv(4096)[:1]
        assert verdict in ((b"S", b"O", b"") if site else (b"S",)), verdict
        if verdict == b"S":
            put, = (request for request in server.requests if url.endswith(request.path))
            assert put.body == snapshot and "Signature=" in put.headers["Authorization"]
            assert put.headers["x-amz-content-sha256"] == hashlib.sha256(snapshot).hexdigest()
            assert put.headers["x-amz-security-token"] in (
                [None] if packet[0] else
                [Issuer.keys(number + 1)[2] for number in range(len(issuer.requests))])

    with StandIn() as server, Issuer() as issuer:
        done = set()
        for packet in ([*WRITER, ""], [*[""] * 4, issuer.origin, "role", "session", "token"],
                       [*[""] * 4, issuer.origin, "", "", "token"]):
            upload()
            sites = [site for site in sample(failures.met()) if site not in done]
            done.update(sites)
            check_each(sites, lambda site: (upload(site), upload(site, 10**9)), UPLOAD)


def test_metrics_are_whole_and_go_on(tmp_path):
    failures = Failures(tmp_path)

    def scrape(address):
        with contextlib.suppress(ConnectionError), socket.create_connection(address, 30) as client:
            client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            return client.makefile("rb").read()

    def serve(site=None):
        listener = socket.create_server(("127.0.0.1", 0))
        address = listener.getsockname()
        with companion(METRICS, stdin=listener, packet=b"lookback_paused 0\n",
                       env=failures.environment(site)) as (process, recorder):
            listener.close()
            answers = [scrape(address), scrape(address)]
            recorder.close()
            status = process.wait(30)
        assert status in (0, 1) and bool(answers[1]) == (status == 0), (status, answers)
        for answer in filter(None, answers):
            assert b" 200 " in answer and b"text/plain" in answer, answer
            assert b"\r\n\r\nlookback_paused 0\n" in answer and answer.endswith(b"\n"), answer
        assert site in (None, *failures.met()), "it was not reached"

    serve()
    check_each(sample(failures.met()), serve, METRICS)
