"""S3 storage on loopback: a real SeaweedFS, and a stand-in that answers as it is told."""
import contextlib
import copy
import datetime
import hashlib
import hmac
import http.client
import http.server
import json
import socket
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

from support.tools import need_conda, wait_until

BUCKET = "incidents"
WRITER = ("WRITERKEYID7Q2", "writer/secret+9f3b:Zk")
READER = ("READERKEYID4X8", "reader-secret-51c7")
ADMIN = ("ADMINKEYID1M5", "admin-secret-08d2")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def signature(secret, region, method, target, headers):
    """SigV4 for S3, of the `headers` that are to be signed, named in lower case."""
    path, _, query = target.partition("?")
    names = sorted(headers)
    request = "\n".join([method, urllib.parse.quote(urllib.parse.unquote(path)), query,
                         *(f"{name}:{headers[name]}" for name in names), "", ";".join(names),
                         headers["x-amz-content-sha256"]])
    scope = [headers["x-amz-date"][:8], region, "s3", "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], "/".join(scope),
                      hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in [*scope, text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class SeaweedFS:
    """It answers within seconds, but keeps a first write waiting until it is 15 s old."""

    SERVICES = ("master", "volume", "filer", "s3")

    def __init__(self, directory):
        self.directory = directory
        self.ports = free_ports(2 * len(self.SERVICES))
        self.port = self.ports[self.SERVICES.index("s3")]
        self.url = f"http://127.0.0.1:{self.port}/{BUCKET}"

    def __enter__(self):
        users = {ADMIN: ["Admin", "Read", "List", "Write"], WRITER: [f"Write:{BUCKET}"],
                 READER: ["Read"]}
        (self.directory / "s3.json").write_text(json.dumps({"identities": [
            {"name": key_id.lower(), "actions": actions,
             "credentials": [{"accessKey": key_id, "secretKey": secret}]}
            for (key_id, secret), actions in users.items()]}))
        command = [need_conda("weed", "seaweedfs"), f"-logdir={self.directory}", "server", "-dir=.",
                   "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
                   "-master.peers=none",
                   "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
                   "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json",
                   "-s3.localSocket=s3.sock", "-s3.port.iceberg=0"]
        for service, port, grpc in zip(self.SERVICES, self.ports, self.ports[4:]):
            command += [f"-{service}.port={port}", f"-{service}.port.grpc={grpc}"]
        with (self.directory / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log)
        try:
            wait_until(self._has_bucket, "SeaweedFS starts", 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for port in self.ports:  # it has no flag for where these go
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()

    def _has_bucket(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        time.sleep(0.1)
        try:
            return self.request("PUT", f"/{BUCKET}")[0] in (200, 409)
        except OSError:
            return False

    def request(self, method, target, body=b""):
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-date": now,
                   "x-amz-content-sha256": hashlib.sha256(body).hexdigest()}
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ADMIN[0]}/{now[:8]}/us-east-1/s3/aws4_request, "
            f"SignedHeaders={';'.join(sorted(headers))}, "
            f"Signature={signature(ADMIN[1], 'us-east-1', method, target, headers)}")
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, target, body, headers)
        with connection.getresponse() as response:
            return response.status, response.read()

    def objects(self, prefix):
        """{key: contents}"""
        status, listing = self.request(
            "GET", f"/{BUCKET}?prefix={urllib.parse.quote(prefix, safe='')}")
        assert status == 200, listing
        keys = [key.text for key in ElementTree.fromstring(listing).findall("{*}Contents/{*}Key")]
        return {key: self.request("GET", urllib.parse.quote(f"/{BUCKET}/{key}"))[1] for key in keys}


class Relay:
    """The network on the way to a port. It refuses connections until it is opened."""

    def __init__(self, port):
        self.target = port
        self.listener = socket.socket()
        self.listener.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/{BUCKET}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def open(self, change=lambda sent: sent):
        """`change` sees each piece that a client sends."""
        self.listener.listen()
        threading.Thread(target=self._accept, args=(change,), daemon=True).start()

    def _accept(self, change):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", self.target))
                for ends in (client, server, change), (server, client, bytes):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    @staticmethod
    def _copy(source, sink, change):
        with contextlib.suppress(OSError):
            while piece := source.recv(65536):
                sink.sendall(change(piece))
            sink.shutdown(socket.SHUT_WR)


STORED = (200, {"ETag": '"1"'}, "")


def refusal(status, code):
    return status, {}, f"<Error><Code>{code}</Code></Error>"


class StandIn(http.server.ThreadingHTTPServer):
    """Keeps each request, and gives the (status, headers, body) of answer(request)."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.time = time.monotonic()
            self.server.requests.append(copy.copy(self))  # a connection has one handler
            status, headers, body = self.server.answer(self)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else body.encode())

        do_GET = do_POST = do_PUT

        def log_message(self, *_):
            pass

    def __init__(self, answer=lambda request: STORED, tls=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.requests = []
        self.origin = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/{BUCKET}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Issuer(StandIn):
    """STS to a POST, and a container credentials endpoint to a GET. Each gets keys of its own."""

    def __init__(self):
        self.lifetime = datetime.timedelta(hours=1)
        self.failure = None
        super().__init__(lambda request: self.failure or (200, {}, self._issue(request)))

    @staticmethod
    def keys(number):
        return f"TEMPORARY{number}", f"temporary/secret+{number}", f"session/{number}+{'x' * 1200}="

    def _issue(self, request):
        key_id, secret, token = self.keys(len(self.requests))
        end = datetime.datetime.now(datetime.timezone.utc) + self.lifetime
        if request.command == "GET":
            elsewhere = end.astimezone(datetime.timezone(datetime.timedelta(hours=-7)))
            return json.dumps({"AccessKeyId": key_id, "SecretAccessKey": secret, "Token": token,
                               "Expiration": elsewhere.isoformat()}).replace("/", r"\/")
        return f"""<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult>
            <Credentials>
              <SessionToken>
                {token}
              </SessionToken>
              <SecretAccessKey>{secret}</SecretAccessKey>
              <Expiration>{end:%Y-%m-%dT%H:%M:%SZ}</Expiration>
              <AccessKeyId>{key_id}</AccessKeyId>
            </Credentials>
            </AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""
