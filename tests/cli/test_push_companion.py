"""What lookback-push makes of a period and of each answer. These tests play the recorder."""
import contextlib
import email.utils
import json
import os
import socket
import ssl
import subprocess
import threading
import time

import pytest
from support.composer import SECOND, START, WALL_START, Composer
from support.failing_calls import Failures, check_each, sample
from support.otlp import ACCEPTED, PROTOBUF, partial_success, received, samples
from support.storage import StandIn
from support.tools import BUILD, need, running

PUSH = BUILD / "lookback-push"


def compose(path, stacks):
    it = Composer()
    for index in range(stacks):
        it.samples(1, it.task(10, "web", it.container("shop", 1)), "main", f"f{index}")
    return it.save(path)


@pytest.fixture(scope="module")
def period(tmp_path_factory):
    return compose(tmp_path_factory.mktemp("period") / "a.lbk", 3)


def push(period, url, skip=0, env=os.environ, **settings):
    """Its replies, up to the last one or its death."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.settimeout(30)
    ours.send(json.dumps({"url": url, "timeout_ms": 20000, **settings}).encode())
    with period.open() as file:
        socket.send_fds(ours, [json.dumps({"since": START + SECOND, "until": START + 3 * SECOND,
                                           "skip": skip}).encode()], [file.fileno()])
    replies = []
    with ours, running(PUSH, stdin=subprocess.DEVNULL, stdout=theirs,
                       env={**env, "no_proxy": "*"}) as process:
        theirs.close()
        with contextlib.suppress(ConnectionResetError):
            while packet := ours.recv(4096):
                replies.append(json.loads(packet))
                if replies[-1]["outcome"] in ("done", "retry"):
                    break
        ours.close()
        assert process.wait(30) >= 0, f"signal {-process.returncode}"
    return replies


def test_each_answer_has_the_protocols_meaning(period):
    in_a_minute = email.utils.formatdate(time.time() + 60, usegmt=True)
    with StandIn() as server:
        def meaning(*answer, **settings):
            server.answer = lambda request: answer
            return push(period, server.origin, **settings)[0]

        assert {status: meaning(status, {}, "")["outcome"] for status in (
            200, 202, 400, 401, 408, 413, 429, 500, 502, 503, 504)} == {
            200: "accepted", 202: "accepted", **dict.fromkeys((400, 401, 408, 413, 500), "refused"),
            **dict.fromkeys((429, 502, 503, 504), "retry")}
        assert meaning(429, {"Retry-After": 7}, "")["retry_after"] == 7
        assert 20 < meaning(503, {"Retry-After": in_a_minute}, "")["retry_after"] <= 60
        assert meaning(*partial_success(2, b"too old")) == {
            "outcome": "accepted", "events": 3, "rejected": 2, "reason": "HTTP 200: too old"}
        assert meaning(400, PROTOBUF, b"\x08\x03\x12\x04bad\xff")["reason"] == "HTTP 400: bad\\xff"
        assert meaning(400, PROTOBUF, b"\x12\x03key", headers={"a": "b"})["reason"] == "HTTP 400"
        assert meaning(200, PROTOBUF, b"\x0a\x7f\x08")["rejected"] == 0
        assert meaning(200, {"Content-Type": "text/html"}, "<p>Log in")["outcome"] == "refused"
        assert meaning(200, PROTOBUF, bytes(100_000))["outcome"] == "refused"
        server.requests.clear()
        assert meaning(307, {"Location": f"{server.origin}/b"}, "")["outcome"] == "refused"
        assert len(server.requests) == 1


def test_no_answer_is_a_reason_to_try_again(period):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (reply,) = push(period, url)
        assert reply["outcome"] == "retry" and "Connection refused" in reply["reason"]
        listener.listen()
        threading.Thread(target=lambda: listener.accept()[0].close()).start()
        assert push(period, url)[0]["outcome"] == "retry"
        assert push(period, url, timeout_ms=50)[0]["reason"] == "Timeout was reached"


def test_a_large_period_is_split_and_goes_on_where_it_failed(tmp_path):
    large = compose(tmp_path / "a.lbk", 10_500)
    with StandIn(lambda _: (503, {}, "") if len(server.requests) == 2 else ACCEPTED) as server:
        replies = push(large, server.origin) + push(large, server.origin, skip=1)
    assert [(reply["outcome"], reply.get("events")) for reply in replies] == [
        ("accepted", 10_000), ("retry", None), ("accepted", 500), ("done", None)]
    first, failed, second = server.requests
    assert failed.body == second.body and first.client_address == failed.client_address
    profiles = received([first, second])
    assert sorted(each["stack"][0] for each in samples(profiles)) == sorted(
        f"f{index}" for index in range(10_500))
    assert {(each["time"], each["duration"]) for each in profiles} == {
        (WALL_START + SECOND, 2 * SECOND)}


def test_both_ends_prove_who_they_are(period, tmp_path):
    certificate, key = str(tmp_path / "certificate"), str(tmp_path / "key")
    subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                    "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
                    "-out", certificate], check=True, capture_output=True)
    (tmp_path / "empty").touch()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with StandIn(lambda request: ACCEPTED, tls) as server:
        def reply(**files):
            return push(period, server.origin, files=files)[0]

        assert "OTLP_CERTIFICATE names" in reply(certificate=certificate, key=key)["reason"]
        assert reply(authorities=certificate)["outcome"] == "retry"
        assert reply(authorities=str(tmp_path / "empty"))["reason"].endswith("is empty")
        assert not server.requests
        assert reply(authorities=certificate, certificate=certificate,
                     key=key)["outcome"] == "accepted"


def test_whichever_call_fails_a_request_is_whole_or_is_not_sent(period, tmp_path):
    failures = Failures(tmp_path)

    def attempt(site=None):
        server.requests.clear()
        replies = push(period, server.origin, env=failures.environment(site), gzip=True,
                       headers={"X-Key": "a"}, attributes={"region": "b"})
        sent = [(request.headers["X-Key"], request.body) for request in server.requests]
        assert not site or sent in ([], usual), "it sent another request"
        assert sent or not {"accepted", "done"} & {reply["outcome"] for reply in replies}, replies
        return sent

    with StandIn(lambda request: ACCEPTED) as server:
        usual = attempt()
        check_each(sample(failures.met(), 40), attempt, PUSH)
