"""Uploads with temporary keys. Every endpoint here is a stand-in on loopback."""
import datetime
import json
import os
import re
import urllib.parse
from pathlib import Path

import pytest

from support.fleet import Host, children, credentials_file, has_ended
from support.recorder import info
from support.storage import STORED, WRITER, Issuer, StandIn, refusal, signature
from support.tools import lookback, wait_until

ROLE = "arn:aws:iam::111122223333:role/a+b=c"
HOUR = datetime.timedelta(hours=1)


@pytest.fixture(autouse=True)
def no_keys_or_proxies_of_the_users(monkeypatch):
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def issuer():
    with Issuer() as server:
        yield server


@pytest.fixture
def storage():
    with StandIn() as server:
        yield server


def write_token(directory, text):
    """Only its owner may read it, so the companion cannot."""
    (directory / "next").touch(0o600)
    (directory / "next").write_text(text)
    os.replace(directory / "next", directory / "token")


def web_identity(monkeypatch, directory, issuer):
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"{issuer.origin}/")
    monkeypatch.setenv("AWS_ROLE_ARN", f'"{ROLE}"\r')
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(directory / "token"))


def pod_identity(monkeypatch, directory, issuer):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{issuer.origin}/v1/credentials?a=1")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(directory / "token"))


def form_of(request):
    return dict(urllib.parse.parse_qsl(request.body.decode(), strict_parsing=True))


def token_of(request):
    return request.headers["Authorization"] or form_of(request)["WebIdentityToken"]


def key_number(request):
    """Which of the issuer's keys signed it, which must be with all three parts."""
    key_id, names, signed = re.fullmatch(
        r"\S+ Credential=(\w+)/\S+, SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["Authorization"]).groups()
    number = int(key_id.removeprefix("TEMPORARY"))
    headers = {name: request.headers[name] for name in names.split(";")}
    _, secret, token = Issuer.keys(number)
    assert signed == signature(secret, "us-east-1", "PUT", request.path, headers)
    assert headers["x-amz-security-token"] == token
    return number


@pytest.mark.parametrize("source", [web_identity, pod_identity])
def test_keys_are_kept_and_renewed(tmp_path, cgroups, monkeypatch, issuer, storage, source):
    def upload():
        done, start = host.uploads()["uploaded"], len(storage.requests)
        host.crash()
        host.uploads(uploaded=done + 1, outages=0, refusals=0)
        return [key_number(request) for request in storage.requests[start:]]

    source(monkeypatch, tmp_path, issuer)
    write_token(tmp_path, "first.token")
    with Host(tmp_path, cgroups, "--upload", storage.url, "--hostname", "node 7") as host:
        assert not issuer.requests
        assert upload() == [1] and upload() == [1] and len(issuer.requests) == 1

        write_token(tmp_path, "\ufeffsecond+token&=\r\n")
        issuer.lifetime = HOUR / 5
        storage.answer = lambda put: refusal(400, "ExpiredToken") if key_number(put) < 2 else STORED
        assert upload() == [1, 2], "the storage said that they had expired"
        assert upload() == [3], "they were about to expire"
        issuer.failure = refusal(503, "ServiceUnavailable")
        assert upload() == [3] and len(issuer.requests) == 4, "they are still good"

        issuer.failure, issuer.lifetime = None, -HOUR
        assert upload() == [5]
        issuer.failure, sent = refusal(503, "ServiceUnavailable"), len(storage.requests)
        host.crash()
        assert host.uploads(state="outage")["error"].endswith(": HTTP 503 ServiceUnavailable")
        assert len(storage.requests) == sent, "expired keys were used"
    first, second = issuer.requests[:2]
    assert (token_of(first), token_of(second)) == ("first.token", "second+token&=")
    if source is web_identity:
        assert first.headers["Content-Type"] == "application/x-www-form-urlencoded"
        assert form_of(first) == {
            "Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15", "RoleArn": ROLE,
            "RoleSessionName": "lookback-node-7", "WebIdentityToken": "first.token"}
    else:
        assert (first.command, first.path) == ("GET", "/v1/credentials?a=1")


def test_each_failure_has_its_reason_and_class(tmp_path, cgroups, monkeypatch, issuer, storage):
    def fails(state, error):
        wait_until(lambda: (found := host.uploads())["state"] == state and error in found["error"],
                   f"{state}: {error}")

    web_identity(monkeypatch, tmp_path, issuer)
    write_token(tmp_path, "TheToken")
    issuer.failure = refusal(400, "IDPCommunicationError")
    with Host(tmp_path, cgroups, "--upload", storage.url) as host:
        host.crash()
        fails("outage", "no keys from STS: HTTP 400 IDPCommunicationError")
        # A new token ends the wait, which would otherwise be a minute.
        for issuer.failure, error in [
            (refusal(400, "ExpiredTokenException"), "STS: HTTP 400 ExpiredTokenException"),
            ((307, {"Location": storage.url}, "<Code>TheToken</Code>"), "HTTP 307 (redirects"),
            ((200, {}, "<AccessKeyId>a\r\nb: c</AccessKeyId>"), "without a usable AccessKeyId"),
        ]:
            write_token(tmp_path, "TheToken")
            host.crash()  # so that it looks at once
            fails("refused", error)
        (tmp_path / "token").unlink()
        fails("refused", f"cannot read the token in {tmp_path}/token")
        assert not storage.requests
        issuer.failure = None
        write_token(tmp_path, "TheToken")
        host.uploads(state="ok", uploaded=4)


@pytest.mark.parametrize("source", [web_identity, pod_identity])
def test_no_secret_leaks(tmp_path, cgroups, monkeypatch, issuer, storage, source):
    def look_at_processes(request):
        seen.extend(Path(f"/proc/{pid}/{name}").read_text() for name in ("environ", "cmdline")
                    for pid in [host.process.pid, *children(host.process)] if not has_ended(pid))
        return STORED

    seen, hook = [], tmp_path / "hook"
    hook.write_text(f"#!/bin/sh\nenv >{tmp_path}/env.new && mv {tmp_path}/env.new {tmp_path}/env\n")
    hook.chmod(0o755)
    source(monkeypatch, tmp_path, issuer)
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "Bearer TheToken")
    if source is pod_identity:
        monkeypatch.delenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    else:
        write_token(tmp_path, "Bearer TheToken")
    # The storage is its own proxy, so it would also get whatever else went through one.
    monkeypatch.setenv("all_proxy", storage.origin)
    storage.answer = look_at_processes
    with Host(tmp_path, cgroups, "--upload", storage.url, "--hook", hook) as host:
        host.crash()
        host.uploads(uploaded=1)
        wait_until((tmp_path / "env").exists, "the hook has run")
        seen += [host.ask("status", "-f", "json").stdout, host.log, (tmp_path / "env").read_text(),
                 json.dumps(info(host.snap()))]
    (put,), (asked,), everything = storage.requests, issuer.requests, "".join(seen)
    assert put.path.startswith(storage.url) and token_of(asked) == "Bearer TheToken"
    assert "lookback-upload" in everything and "LOOKBACK_TRIGGER" in everything
    assert not [secret for secret in ("TheToken", *Issuer.keys(1)) if secret in everything]


@pytest.mark.parametrize("fixed", ["file", "environment", None])
def test_the_first_source_wins(tmp_path, cgroups, monkeypatch, issuer, storage, fixed):
    web_identity(monkeypatch, tmp_path, issuer)
    pod_identity(monkeypatch, tmp_path, issuer)
    write_token(tmp_path, "token")
    flags = ["--upload-credentials", credentials_file(tmp_path)] if fixed == "file" else []
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", WRITER[0] if fixed == "environment" else "")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", WRITER[1] if fixed == "environment" else "")
    with Host(tmp_path, cgroups, "--upload", storage.url, *flags) as host:
        host.crash()
        host.uploads(uploaded=1)
    assert [request.command for request in issuer.requests] == ([] if fixed else ["POST"])
    assert (WRITER[0] in storage.requests[0].headers["Authorization"]) == bool(fixed)


def test_a_bad_token_or_half_a_key_is_refused_at_the_start(tmp_path, cgroups, monkeypatch, issuer,
                                                           storage):
    def complaint():
        said = lookback("record", "--cgroup", cgroups.root, "--dir", tmp_path / "d", "--upload",
                        storage.url, status=2).stderr
        assert "hunter2" not in said
        return said

    pod_identity(monkeypatch, tmp_path, issuer)
    for text, words in [("hunter2\nHost: x", "line break"), (" \n", "is empty"),
                        ("hunter2" * 3000, "longer than 20000")]:
        write_token(tmp_path, text)
        assert words in complaint()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert "AWS_ACCESS_KEY_ID is missing" in complaint()
