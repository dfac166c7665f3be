"""What the reading commands make of the frames that a language's runtime gave."""
import gzip
import json

import pytest

from support.composer import MS, SECOND, Composer
from support.perf_data import perf
from support.tools import lookback

LANGUAGES = {"python": 1, "java": 2, "javascript": 3, "php": 4, "ruby": 5, "perl": 6}
SOURCE_MODULE = 4
RUNTIME_FLAG = 8


def source(composer, function, path, line=1, language="python"):
    module = composer.row("module", path=path, kind=SOURCE_MODULE)
    return composer.row("frame", function=function, module=module, source_file=path, line=line,
                        flags=LANGUAGES[language] << 4)


def runtime(composer, function, language="python"):
    return composer.frame(function, "/opt/vm", flags=RUNTIME_FLAG | LANGUAGES[language] << 4)


def cart(composer):
    evaluate = runtime(composer, "evaluate")
    return ["main", evaluate, source(composer, "serve", "/app/shop.py", 7), evaluate,
            source(composer, "Cart.total", "/app/cart.py", 41), runtime(composer, "get_attribute")]


def output(*arguments):
    return json.loads(lookback(*arguments, "--format", "json").stdout)


@pytest.fixture(name="snapshot")
def fixture_snapshot(tmp_path):
    composer = Composer()
    task = composer.task(10, "server", composer.container("shop", 1))
    composer.samples(5, task, *cart(composer))
    composer.samples(3, task, *cart(composer), composer.frame("deflate", "/lib/libz.so"))
    composer.samples(2, task, *cart(composer), runtime(composer, "collect"), activity="gc")
    composer.samples(1, task, "main", runtime(composer, "initialize"))
    return composer.save(tmp_path / "a.lbk")


def folded(snapshot, *flags):
    lines = lookback("report", snapshot, "--format", "folded", *flags).stdout.splitlines()
    return {line.rpartition(" ")[0] for line in lines}


def test_the_interpreters_frames_are_folded_unless_they_are_all_there_is(snapshot):
    assert folded(snapshot) == {"main;serve;Cart.total", "main;serve;Cart.total;deflate",
                                "main;serve;Cart.total;[gc]", "main;initialize"}
    whole = "main;evaluate;serve;evaluate;Cart.total;get_attribute"
    assert folded(snapshot, "--runtime-frames") == {whole, f"{whole};deflate", f"{whole};collect",
                                                    "main;initialize"}


def test_events_and_extracts_keep_every_frame(snapshot, tmp_path):
    extract = tmp_path / "shop.lbk"
    lookback("extract", snapshot, "--container", "shop", "-o", extract)
    for flags in ((), ("--runtime-frames",)):
        assert folded(extract, *flags) == folded(snapshot, *flags)
    events = [json.loads(line) for line in lookback("events", extract).stdout.splitlines()]
    collecting = [event["stack"][0] for event in events if event.get("activity") == "gc"]
    assert collecting == ["collect"] * 2


@pytest.mark.parametrize("command", [("export", "--format", "pprof"),
                                     ("export", "--format", "speedscope"),
                                     ("export", "--format", "pprof", "--container", "shop")])
def test_exports_fold_and_have_the_file(snapshot, tmp_path, command):
    def written(*flags):
        lookback(*command, snapshot, *flags, "-o", tmp_path / "out")
        content = (tmp_path / "out").read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content

    assert b"/app/cart.py" in written()
    assert b"get_attribute" not in written()
    assert b"get_attribute" in written("--runtime-frames")


def test_perf_shows_them_in_their_places(snapshot, tmp_path):
    lookback("export", snapshot, "--format", "perf", "-o", tmp_path / "out")
    first = perf("script", "-i", tmp_path / "out", "-F", "ip,sym").strip().split("\n\n")[0]
    assert [line.split()[1] for line in first.splitlines()] == [
        "[unknown]", "Cart.total", "[unknown]", "serve", "[unknown]", "[unknown]"]


def test_a_name_cannot_steer_the_terminal_through_perf(tmp_path):
    composer = Composer()
    composer.samples(1, composer.task(10, "server"), source(composer, "\x1b[2J", "/app/cart.py"))
    snapshot = composer.save(tmp_path / "a.lbk")
    lookback("export", snapshot, "--format", "perf", "-o", tmp_path / "out")
    assert perf("script", "-i", tmp_path / "out", "-F", "ip,sym").split()[1:] == [r"\x1b[2J"]


def test_a_report_has_the_file_and_the_line(snapshot):
    top = output("report", snapshot, "--by", "function,binary,line")[0]
    assert (top["function"], top["binary"], top["line"]) == ("Cart.total", "/app/cart.py", 41)


def test_a_table_says_which_package_a_file_is_of(tmp_path):
    composer = Composer()
    composer.samples(1, composer.task(10, "server"),
                     source(composer, "findall", "/usr/lib/python3.12/re/__init__.py"))
    assert " re/__init__.py " in lookback("report", composer.save(tmp_path / "a.lbk")).stdout


@pytest.mark.parametrize("language, own, package, standard", [
    ("python", ("total", "/app/cart.py"), ("query", "/venv/lib/python3.12/site-packages/db.py"),
     ("recv", "/usr/lib/python3.12/socket.py")),
    ("java", ("com.shop.Cart.total", "Cart.java"), ("org.postgresql.Stream.receive", "Stream.java"),
     ("java.net.Socket.read", "Socket.java")),
    ("javascript", ("total", "/app/cart.js"), ("query", "/app/node_modules/pg/client.js"),
     ("readSync", "node:fs")),
    ("php", ("Cart::total", "/app/Cart.php"), ("Db::query", "/app/vendor/db/Db.php"),
     ("fread", "")),
    ("ruby", ("Cart#total", "/app/cart.rb"), ("query", "/usr/lib/ruby/gems/3.1.0/gems/pg/pg.rb"),
     ("read", "/usr/lib/ruby/3.1.0/socket.rb")),
    ("perl", ("Cart::total", "/app/Cart.pm"), ("DBI::do", "/usr/share/perl5/DBI.pm"),
     ("IO::Handle::read", "/usr/share/perl/5.36/IO/Handle.pm")),
])
@pytest.mark.parametrize("has_own", [True, False])
def test_the_applications_function_is_outside_packages(tmp_path, language, own, package, standard,
                                                       has_own):
    composer = Composer()
    task = composer.task(10, "server")
    chain = [own, package, standard] if has_own else [package, standard]
    stack = composer.stack("main", "launch", runtime(composer, "evaluate", language),
                           *(source(composer, *frame, language=language) for frame in chain),
                           composer.frame("SSL_read", "/lib/libssl.so.3"))
    composer.event("wait", 0, task=task, stack=stack, duration=SECOND, state="io")
    composer.event("event", 5 * SECOND, task=task, stack=stack, name="crash", value=11)
    snapshot = composer.save(tmp_path / "a.lbk")

    assert output("report", snapshot, "--stream", "wait")[0]["function"] == chain[0][0]
    assert output("explain", snapshot)["findings"][0]["function"] == chain[0][0]


def test_a_wait_for_the_gil_names_its_holder(tmp_path):
    composer = Composer()
    waiter, holder = composer.task(10, "server"), composer.task(10, "resizer", tid=11)
    composer.samples(1, waiter, *cart(composer))
    composer.samples(800, holder, "main", source(composer, "resize", "/app/images.py"),
                     time=5 * SECOND, weight=MS)
    composer.event("wait", 5 * SECOND, task=waiter, stack=composer.stack(*cart(composer)),
                   duration=800 * MS, activity="gil", target_kind="lock", target="GIL",
                   holder=holder)
    snapshot = composer.save(tmp_path / "a.lbk")

    wait = json.loads(lookback("events", snapshot, "--stream", "wait").stdout)
    assert (wait["target_kind"], wait["target"], wait["holder"]["tid"]) == ("lock", "GIL", 11)
    table = lookback("report", snapshot, "--stream", "wait").stdout
    assert "for the GIL, held by resizer (11)" in table
    [finding] = output("explain", snapshot)["findings"]
    assert finding["function"] == "resize"
    assert "waited 800 ms for the GIL in Cart.total" in finding["detail"]
    assert "resizer (thread 11)" in finding["detail"]
