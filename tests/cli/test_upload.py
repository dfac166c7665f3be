"""Triggered snapshots on their way to S3 storage. Every server here is on loopback."""
import hashlib
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from support.composed_archive import MIDNIGHT, MINUTE, Run
from support.fleet import Host, children, credentials_file, has_ended, privileges
from support.recorder import info
from support.storage import (READER, STORED, WRITER, Relay, SeaweedFS, StandIn, refusal,
                             signature)
from support.tables import ask
from support.tools import BUILD, LOOKBACK, events, lookback, need, program, wait_until

TOKEN = "SessionTokenOfLettersOnly"


@pytest.fixture(autouse=True)
def no_keys_or_proxies_of_the_users(monkeypatch):
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("seaweedfs")) as running:
        yield running


@pytest.fixture
def silent():
    """A server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}/bucket"


def triggered(host):
    return [path.read_bytes() for path in host.snapshots("*-crash-*")]


@pytest.mark.timing
def test_refusals_are_named_and_keep_the_snapshot(tmp_path, cgroups, storage):
    listening = subprocess.run([need("ss"), "-Hltunp"], capture_output=True, text=True).stdout
    assert {line.split()[4].rpartition(":")[0] for line in listening.splitlines()
            if f"pid={storage.process.pid}," in line} == {"127.0.0.1"}
    credentials_file(tmp_path, (WRITER[0], "an-old-secret"))
    with Host(tmp_path, cgroups, upload=f"{storage.url}/d") as host:
        host.crash()
        status = host.uploads(state="refused", error="HTTP 403 SignatureDoesNotMatch", queued=1)
        assert (status["refusals"], status["outages"]) == (1, 0)
        credentials_file(tmp_path, READER)
        host.uploads(state="refused", error="HTTP 403 AccessDenied", queued=1, refusals=2)
    assert not storage.objects("d/")


def test_the_request_is_what_s3_demands_and_no_secret_leaks(tmp_path, cgroups, monkeypatch):
    def echo_then_store(request):
        if len(server.requests) > 1:
            return STORED
        return 503, {}, f"<Error><Code>{TOKEN}</Code><Message>{request.headers}</Message></Error>"

    hook = tmp_path / "hook"
    hook.write_text(f"#!/bin/sh\nenv >{tmp_path}/env.new && mv {tmp_path}/env.new {tmp_path}/env\n")
    hook.chmod(0o755)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", WRITER[0])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", WRITER[1] + "\n")
    monkeypatch.setenv("AWS_SESSION_TOKEN", TOKEN)
    with StandIn(echo_then_store) as server, Host(
            tmp_path, cgroups, "--upload", server.url, "--upload-region", "eu-west-1",
            "--hook", hook, "--metrics", 0) as host:
        seen = []

        def look_at_processes(request, answer=server.answer):
            seen.extend(Path(f"/proc/{pid}/{name}").read_text() for name in ("environ", "cmdline")
                        for pid in [host.process.pid, *children(host.process)]
                        if not has_ended(pid))
            seen.append(host.ask("status").stdout + host.ask("status", "-f", "json").stdout)
            return answer(request)

        server.answer = look_at_processes
        host.crash()
        host.uploads(uploaded=1, outages=1)
        wait_until((tmp_path / "env").exists, "the hook has run")
        seen += [host.scrape(), host.log, (tmp_path / "env").read_text(), str(info(host.snap()))]
    everything = "".join(seen)
    assert all(text in everything for text in ("lookback-upload", "HTTP 503", "LOOKBACK_TRIGGER"))
    assert not [secret for secret in (*WRITER, TOKEN) if secret in everything]

    request = server.requests[-1]
    scope, names, signed = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["Authorization"]).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    assert re.fullmatch(WRITER[0] + r"/\d{8}/eu-west-1/s3/aws4_request", scope)
    assert signed == signature(WRITER[1], "eu-west-1", "PUT", request.path, headers)
    assert headers["x-amz-security-token"] == TOKEN
    assert headers["x-amz-content-sha256"] == hashlib.sha256(request.body).hexdigest()


def test_retries_back_off(tmp_path, cgroups):
    with StandIn(lambda _: refusal(503, "SlowDown")) as server, Host(
            tmp_path, cgroups, upload=server.url) as host:
        host.crash()
        wait_until(lambda: len(server.requests) >= 3, "the third attempt")
        host.uploads(state="outage", error="HTTP 503 SlowDown")
    first, second, third = (request.time for request in server.requests[:3])
    assert second - first >= 0.5 and third - second >= 1
    assert host.log.count("SlowDown") == 1


def test_answers_are_told_apart_and_no_redirect_is_followed(tmp_path, cgroups):
    with StandIn() as elsewhere, StandIn(lambda _: answer) as server, Host(
            tmp_path, cgroups, upload=server.url) as host:
        for answer, state, error in [
            ((307, {"Location": elsewhere.url}, ""), "refused", "HTTP 307 (redirects are not"),
            ((200, {}, "<html>"), "refused", "HTTP 200 without an ETag"),
            (refusal(400, "RequestTimeout"), "outage", "HTTP 400 RequestTimeout"),
            (refusal(404, "No\x1b[2JBucket"), "refused", "HTTP 404"),
        ]:
            credentials_file(tmp_path) if server.requests else host.crash()
            wait_until(lambda: host.uploads()["state"] == state
                       and host.uploads()["error"].startswith(error), error)
        assert host.uploads(queued=1)["error"] == "HTTP 404" and not elsewhere.requests


def test_one_snapshot_that_is_never_taken_blocks_no_other(tmp_path, cgroups):
    with StandIn(lambda request: refusal(500, "InternalError") if "-big." in request.path
                 else STORED) as server, Host(tmp_path, cgroups, upload=server.url) as host:
        host.crash("big")
        host.crash("small")
        host.uploads(uploaded=1, queued=1)


def test_what_the_quota_removes_first_is_a_reported_loss(tmp_path, cgroups):
    with Relay(0) as down, Host(tmp_path, cgroups, "--quota", 1, upload=down.url) as host:
        for name in "one", "two", "three":
            host.crash(name)
        host.uploads(lost=2, queued=1)
    # The queue takes turns after a failure, so either may be missed first.
    assert sorted(re.findall(r"Z-crash-(\w+)\S+ was never uploaded", host.log)) == ["one", "two"]
    assert "1 left to upload" in host.log
    host.snapshots("*-three.*")[0].unlink()
    with Relay(0) as down, Host(tmp_path, cgroups, upload=down.url) as host:
        host.uploads(lost=1, queued=0, outages=0)


def test_a_snapshot_that_cannot_be_queued_is_kept_and_reported(tmp_path, cgroups):
    with StandIn() as server, Host(tmp_path, cgroups, upload=server.url) as host:
        (host.directory / "uploads").write_text("in the way")
        host.crash()
        host.uploads(lost=1)
    assert "will not be uploaded: cannot write to" in host.log and triggered(host)


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
def test_a_server_that_hangs_delays_nothing(tmp_path, cgroups, silent, killed):
    server, url = silent
    with Host(tmp_path, cgroups, upload=url) as host:
        host.crash("web")
        connection, _ = server.accept()
        [uploader] = host.companions()
        assert privileges(uploader) == ({"65534"}, 0, 1)
        host.crash("db")
        host.uploads(queued=2, outages=0)
        assert len(events(host.snap(), "event")) == 2
        host.process.kill() if killed else host.process.terminate()
        assert host.process.wait(30) == (-9 if killed else 0)  # an attempt lasts for 60 s
    wait_until(lambda: has_ended(uploader), "the uploader ends")
    assert len(list((host.directory / "uploads").iterdir())) == 2
    connection.close()


def test_https_is_verified(tmp_path, cgroups, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key,
                    "-out", certificate, "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with StandIn(tls=tls) as server:
        with Host(tmp_path, cgroups, upload=server.url) as host:
            host.crash()
            assert "certificate" in host.uploads(state="refused")["error"] and not server.requests
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
        with Host(tmp_path, cgroups, upload=server.url) as host:
            host.uploads(uploaded=1)
    assert [request.body for request in server.requests] == triggered(host)


def test_credentials_are_read_as_people_write_them(tmp_path, cgroups):
    spellings = [
        "\ufeffexport AWS_ACCESS_KEY_ID='ID0'\r\nexport AWS_SECRET_ACCESS_KEY=\"a/b=\"\r\n",
        "[other]\naws_access_key_id=X\n[ Default ]\nregion = x\nAws_Access_Key_Id = ID1 # new\n"
        "aws_secret_access_key: a/b=\n[last]\naws_access_key_id=Y",
    ]
    with StandIn(lambda _: refusal(403, "No")) as server, Host(
            tmp_path, cgroups, upload=server.url) as host:
        (tmp_path / "credentials").unlink()
        host.crash()
        assert "cannot read the credentials" in host.uploads(state="refused")["error"]
        for number, text in enumerate(spellings):
            (tmp_path / "next").write_text(text)
            (tmp_path / "next").rename(tmp_path / "credentials")
            wait_until(lambda: len(server.requests) > number, "the file is read")
            headers = server.requests[number].headers
            assert f"Credential=ID{number}/" in headers["Authorization"]
            signed = {name.lower(): value for name, value in headers.items()
                      if re.search(f"[=;]{name.lower()}[;,]", headers["Authorization"])}
            assert headers["Authorization"].endswith(
                signature("a/b=", "us-east-1", "PUT", server.requests[number].path, signed))


def test_it_is_off_by_default_and_then_leaves_the_environment_alone(tmp_path, cgroups, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the-hooks-own")
    with Host(tmp_path, cgroups) as host:
        host.crash()
        assert host.status()["uploads"] is None and not host.companions()
        assert "the-hooks-own" in Path(f"/proc/{host.process.pid}/environ").read_text()
    assert not (host.directory / "uploads").exists() and "serving" not in host.log


@pytest.mark.parametrize("url, credentials, complaint", [
    ("s3://bucket", None, "no default endpoint"),
    ("http://id:hunter2@127.0.0.1:1/b", None, "no password"),
    ("http://127.0.0.1:1/b?X-Amz-Signature=hunter2", None, "no password, query"),
    ("http:///b", None, "not HOST or HOST:PORT"),
    ("http://127.0.0.1:1/" + "b" * 700, None, "longer than 700"),
    ("http://127.0.0.1:1/b", None, "environment: AWS_ACCESS_KEY_ID is missing"),
    ("http://127.0.0.1:1/b", "id:hunter2", "AWS_ACCESS_KEY_ID is missing"),
    ("http://127.0.0.1:1/b", "AWS_SESSION_TOKEN=hunter2 x", "AWS_SESSION_TOKEN has a space"),
], ids=range(8))
def test_bad_settings_are_refused_without_being_quoted(tmp_path, cgroups, url, credentials,
                                                       complaint):
    (tmp_path / "keys").write_text(credentials or "")
    flags = ("--upload-credentials", tmp_path / "keys") if credentials else ()
    said = lookback("record", "--cgroup", cgroups.root, "--dir", tmp_path / "d", "--upload", url,
                    *flags, status=2).stderr
    assert complaint in said and "hunter2" not in said


def test_a_build_without_the_libraries_says_so(tmp_path, cgroups):
    def run(*arguments):
        return subprocess.run([alone, *arguments], capture_output=True, text=True, timeout=120)

    (tmp_path / "bin").mkdir()
    alone = shutil.copy(LOOKBACK, tmp_path / "bin")
    for feature, value, library in (("upload", "http://127.0.0.1:1/b", "libcurl"),
                                    ("push", "http://127.0.0.1:1", "libcurl"),
                                    ("metrics", "0", "libmicrohttpd")):
        result = run("record", "--cgroup", cgroups.root, "--dir", tmp_path / "d", f"--{feature}",
                     value)
        assert result.returncode == 1 and f"without lookback-{feature}" in result.stderr
        assert library in result.stderr
    assert re.search(r"upload +off .*\nmetrics +off .*\npush +off ",
                     run("doctor", "--pid", str(os.getpid())).stdout)

    (tmp_path / "libexec/lookback").mkdir(parents=True)
    for name in "lookback-upload", "lookback-metrics", "lookback-push":
        shutil.copy(LOOKBACK.parent / name, tmp_path / "libexec/lookback")
    assert re.search(r"upload +ok .*libcurl \d.*\nmetrics +ok .*\npush +ok ",
                     run("doctor", "--pid", str(os.getpid())).stdout)


def test_neither_lookback_nor_its_library_links_them():
    for path in LOOKBACK, LOOKBACK.parent / "src/library/liblookback.so":
        linked = subprocess.run([need("ldd"), path], capture_output=True, text=True).stdout
        assert "libc.so" in linked and not re.search("curl|microhttpd|crypto", linked)


# These come last, by when SeaweedFS is old enough to store something.

@pytest.mark.timing
def test_a_triggered_snapshot_is_stored_under_host_and_utc_time(tmp_path, cgroups, storage,
                                                                monkeypatch):
    monkeypatch.setenv("TZ", "XXX-14")
    before = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
    with Host(tmp_path, cgroups, "--hostname", "node-7.example",
              upload=f"{storage.url}/a/") as host:
        host.crash()
        status = host.uploads(uploaded=1, queued=0, lost=0, state="ok", error=None)
        assert status["url"] == f"{storage.url}/a/node-7.example"
        assert "uploads    0 queued (0 B), 1 uploaded, 0 lost" in host.ask("status").stdout
    [(key, contents)] = storage.objects("a/").items()
    day, stamp = re.fullmatch(
        r"a/node-7\.example/([-\d]{10})/(\w{15})\.\d{3}Z-crash-web\.\w{12}\.lbk", key).groups()
    assert before <= stamp <= time.strftime("%Y%m%dT%H%M%S", time.gmtime())
    assert day.replace("-", "") == stamp[:8] and [contents] == triggered(host)
    (tmp_path / "back.lbk").write_bytes(contents)
    assert "node-7.example" in lookback("info", tmp_path / "back.lbk").stdout
    assert info(tmp_path / "back.lbk")["trigger"]["container"] == "web"


@pytest.mark.timing
def test_any_spelling_of_a_path_is_signed_as_the_storage_expects(tmp_path, cgroups, storage):
    with Host(tmp_path, cgroups, "--hostname", "rack/7 +é",
              upload=f"{storage.url}//env=prod/x%2by z~%7e") as host:
        host.crash("we b;$x")
        host.uploads(uploaded=1)
    [key] = storage.objects("env=prod/")
    assert key.startswith("env=prod/x+y z~~/rack_7 +é/") and "-crash-we_b__x." in key


@pytest.mark.timing
def test_the_queue_outlasts_an_outage_and_a_killed_recorder(tmp_path, cgroups, storage):
    with Relay(storage.port) as network:
        with Host(tmp_path, cgroups, upload=f"{network.url}/b") as host:
            host.crash("web")
            host.crash("db")
            status = host.uploads(state="outage", queued=2, refusals=0)
            assert status["queued_bytes"] == sum(map(len, triggered(host)))
            assert "Connection refused" in status["error"]
            assert "outage: Couldn't connect" in host.ask("status").stdout
            host.kill()
        # As if it had been killed just after saving one snapshot, and just before another.
        queue = host.directory / "uploads"
        last = max(queue.iterdir())
        last.rename(queue / f".{last.name}")
        (queue / ".20200101T000000.000Z-oom.000000000000.lbk").symlink_to("../snapshots/none")
        with Host(tmp_path, cgroups, upload=f"{network.url}/b") as host:
            host.uploads(state="outage", queued=2)
            network.open()
            host.uploads(state="ok", queued=0, uploaded=2, lost=0)
    assert list(storage.objects(f"b/{os.uname().nodename}/").values()) == triggered(host)
    assert not list(queue.iterdir())


@pytest.mark.timing
def test_a_payload_damaged_on_the_way_is_sent_again(tmp_path, cgroups, storage):
    def damage_once(piece):
        if damaged or piece.endswith(b"\r\n\r\n"):
            return piece
        damaged.append(piece)
        return piece[:-1] + bytes([piece[-1] ^ 1])

    damaged = []
    with Relay(storage.port) as network, Host(tmp_path, cgroups, upload=f"{network.url}/c") as host:
        network.open(damage_once)
        host.crash()
        host.uploads(uploaded=1, outages=1)
    assert "BadDigest" in host.log and list(storage.objects("c/").values()) == triggered(host)


@pytest.mark.timing
def test_rotated_keys_are_picked_up(tmp_path, cgroups, storage):
    credentials_file(tmp_path, ("REVOKED", "x-x"))
    with Host(tmp_path, cgroups, upload=f"{storage.url}/e") as host:
        host.crash()
        host.uploads(state="refused", error="HTTP 403 InvalidAccessKeyId")
        credentials_file(tmp_path)
        host.uploads(state="ok", uploaded=1, refusals=1)
    assert list(storage.objects("e/").values()) == triggered(host)


def samples_in_bucket(storage, prefix, directory):
    for key, contents in storage.objects(prefix).items():
        assert re.fullmatch(prefix + r"\w+/date=[-\d]{10}/[-.\w]+\.parquet", key)
        (directory / key).parent.mkdir(parents=True, exist_ok=True)
        (directory / key).write_bytes(contents)
    return ask(directory / prefix, "SELECT count(*) AS n, sum(weight) AS weight FROM {cpu}")[0][0]


@pytest.mark.timing
def test_tables_reach_the_bucket_once_through_an_outage_and_a_kill(tmp_path, cgroups, storage):
    flags = "--upload-tables", "--history", "2s", "--metrics", 0

    def tables(host):
        return host.status()["uploads"]["tables"]

    with Relay(storage.port) as network:
        with Host(tmp_path, cgroups, *flags, upload=f"{network.url}/t") as host:
            subprocess.run(cgroups.container("web", program("burn.c"), 1500))
            wait_until(lambda: tables(host)["waiting"] and tables(host)["converted"],
                       "a stretch waits for the tables of another")
            assert tables(host)["converted"] == 1
            wait_until(lambda: host.metrics()["table_stretches_waiting"], "the metrics say so")
            assert re.search(r"tables +\d stretches waiting, 1 converted, 0 lost",
                             host.ask("status").stdout)
            host.kill()
        # As if the export had been killed too, just before its last file.
        (host.directory / "tables/.converted").unlink()
        min((host.directory / "tables/cpu").glob("*/*")).unlink()
        for link in (host.directory / "uploads").iterdir():
            link.unlink()
        network.open()
        with Host(tmp_path, cgroups, *flags, upload=f"{network.url}/t") as host:
            wait_until(lambda: tables(host)["converted"] >= 3, "the backlog is converted")
            host.uploads(queued=0, lost=0)
            assert tables(host)["lost"] == 0 and tables(host)["error"] is None
    [wanted] = json.loads(host.ask("report", "--by", "host", "-f", "json").stdout)
    assert wanted["self_samples"] > 10
    assert samples_in_bucket(storage, "t/", tmp_path) == {"n": wanted["self_samples"],
                                                          "weight": wanted["self_weight"]}
    assert not any(path.stat().st_size for path in (host.directory / "tables/.written").glob("*/*"))


@pytest.mark.timing
def test_tables_go_on_from_what_the_archive_has_left(tmp_path, cgroups, storage):
    """Of five stretches, two were sent, then three were joined, and the fourth was dropped. A
    sixth came after two days and a reboot."""
    run = Run(tmp_path / "recorder", MIDNIGHT).quiet(0, 20)
    Run(tmp_path / "recorder", MIDNIGHT + 2900 * MINUTE, 6, "second", 2).quiet(0, 4)
    run.archive.parent.chmod(0o700)
    files = sorted(run.archive.iterdir())
    later = [path.rename(tmp_path / path.name) for path in files[2:]]

    def upload(converted, lost):
        with Host(tmp_path, cgroups, "--upload-tables", "--keep", "7d", "--hostname", "node-1",
                  upload=f"{storage.url}/u") as host:
            wait_until(lambda: host.uploads()["tables"] == {
                "waiting": 0, "converted": converted, "lost": lost, "error": None}, "all are sent")
            host.uploads(queued=0)
            host.kill()
        (host.directory / "history").unlink()

    upload(2, 0)
    joined = later[0].name.replace("00000003-", "00000001-").replace("whole1", "whole2")
    with open(run.archive / joined, "wb") as file:
        subprocess.run([BUILD / "bench/thin", "1000000", *files[:2], later[0]], stdout=file,
                       check=True)
    later[2].rename(files[4])
    later[3].rename(files[5])
    upload(3, 1)
    assert samples_in_bucket(storage, "u/", tmp_path)["n"] == 5 * 240
    assert ask(tmp_path / "u", f"""
        SELECT host, reason, (epoch_ns(began) - {MIDNIGHT}) // {MINUTE} AS minute,
               sum(weight) // {MINUTE} AS minutes FROM {{gap}} GROUP BY ALL ORDER BY 3""") == [[
        {"host": "node-1", "reason": "missing from the archive", "minute": 12, "minutes": 4},
        {"host": "node-1", "reason": "no recorder", "minute": 20, "minutes": 2880}]]


def test_tables_that_are_refused_hold_up_no_snapshot(tmp_path, cgroups):
    Run(tmp_path / "recorder", MIDNIGHT).quiet(0, 4).archive.parent.chmod(0o700)
    with StandIn(lambda put: STORED if put.path.endswith(".lbk") else refusal(
            403, "AccessDenied")) as server, Host(
            tmp_path, cgroups, "--upload-tables", upload=server.url) as host:
        host.uploads(state="refused")
        host.crash()
        assert host.uploads(uploaded=1, refusals=1, state="refused")["retry_in"]
    assert "AccessDenied; tables stay queued" in host.log


def test_tables_need_a_bucket_and_an_archive(tmp_path, cgroups):
    record = "record", "--dir", tmp_path / "d", "--cgroup", cgroups.root, "--upload-tables"
    assert "needs --upload" in lookback(*record, status=2).stderr
    assert "--keep has turned off" in lookback(
        *record, "--keep", "off", "--upload", "http://127.0.0.1:1/b", status=2).stderr
