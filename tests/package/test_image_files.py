"""The image's files, used without a container engine."""
import json
import subprocess
import tarfile

import pytest

from support.fleet import Host
from support.otlp import PATH
from support.storage import StandIn
from support.tools import BUILD, program

# Its arguments: the root, a directory to share, and a command line of the build's own lookback.
ENTER = """
    root=$0 shared=$1; shift 2
    for place in /dev /proc /sys "$shared"; do
        mkdir -p "$root$place" && mount --rbind "$place" "$root$place" || exit
    done
    exec env -i "$(command -v chroot)" "$root" /usr/bin/lookback "$@"
"""


@pytest.fixture
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("image")
    with tarfile.open(BUILD / "lookback-image.tar") as archive:
        layer, = json.load(archive.extractfile("manifest.json"))[0]["Layers"]
        with tarfile.open(fileobj=archive.extractfile(layer)) as files:
            files.extractall(root)
    return root


def test_they_are_enough_to_upload_to_a_server_by_its_name(root, tmp_path, cgroups):
    (root / "etc/hosts").write_text("127.0.0.1 storage.test\n")
    wrapper = ["unshare", "--mount", "sh", "-c", ENTER, root, tmp_path]
    with StandIn() as server, Host(tmp_path, cgroups, wrapper=wrapper,
                                   upload=server.url.replace("127.0.0.1", "storage.test")) as host:
        host.crash()
        host.uploads(queued=0)
        assert [request.body for request in server.requests] == [
            path.read_bytes() for path in host.snapshots("*-crash-*")] != []
    assert (root / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERT") > 100


def test_they_are_enough_to_push(root, tmp_path, cgroups):
    wrapper = ["unshare", "--mount", "sh", "-c", ENTER, root, tmp_path]
    with StandIn() as server, Host(tmp_path, cgroups, "--push", server.origin, wrapper=wrapper):
        subprocess.run(cgroups.container("web", program("burn.c"), 100), check=True)
    assert any(request.path == PATH and b"burn" in request.body for request in server.requests)
