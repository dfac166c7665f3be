"""One program for each language and way of linking, for bench/languages.py and for the tests.

In each, `outer` calls `middle`, which calls `inner`, which spins. A command's last argument is
the number of milliseconds to spin for. Those with a JIT then wait for their input to end.
"""
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "tests/programs/languages"
# Where `scripts/setup-conda python=3.13` puts a Python that has -X perf.
NEW_PYTHON = Path(os.environ.get("LOOKBACK_TOOLS", Path.home() / ".cache/lookback")) \
    / "python/bin/python3"
# Debian's, even where rustup has put another first in the PATH.
RUSTC = "/usr/bin/rustc"

Builder = Callable[[Path], list[str]]


@dataclass(frozen=True)
class Program:
    title: str
    tools: tuple[str, ...]
    build: Builder  # given an empty directory, returns the command
    chain: str = "inner;middle;outer;main"  # a pattern for its frames, innermost first
    has_jit: bool = False

    def missing_tools(self) -> list[str]:
        return [tool for tool in self.tools if not shutil.which(tool)]


def run(*command: str | Path, directory: Path | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True,
                          cwd=directory).stdout


def compile_c(output: Path, *flags: str, compiler: str = "gcc", source: str = "chain.c") -> Path:
    run(compiler, "-O2", "-fomit-frame-pointer", SOURCES / source, "-o", output, *flags)
    return output


def build_id(binary: Path) -> str:
    return run("readelf", "-n", binary).split("Build ID: ")[1].split()[0]


def split_debug_file(binary: Path, debug_file: Path, link: bool = False) -> None:
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] * link), binary)


def native(*flags: str, compiler: str = "gcc", source: str = "chain.c") -> Builder:
    return lambda directory: [
        str(compile_c(directory / "chain", *flags, compiler=compiler, source=source))]


def with_debuglink(directory: Path) -> list[str]:
    binary = compile_c(directory / "chain", "-g")
    split_debug_file(binary, directory / "chain.debug", link=True)
    return [str(binary)]


def with_mini_debug_info(directory: Path) -> list[str]:
    binary = compile_c(directory / "chain")
    split_debug_file(binary, directory / "mini")
    run("xz", directory / "mini")
    run("objcopy", f"--add-section=.gnu_debugdata={directory}/mini.xz", binary)
    return [str(binary)]


def rust(*flags: str) -> Builder:
    def build(directory: Path) -> list[str]:
        run(RUSTC, "-O", *flags, SOURCES / "chain.rs", "-o", directory / "chain")
        return [str(directory / "chain")]
    return build


def go(source: str, *flags: str) -> Builder:
    def build(directory: Path) -> list[str]:
        run("go", "build", *flags, "-o", directory / "chain", source, directory=SOURCES)
        return [str(directory / "chain")]
    return build


def java(directory: Path) -> list[str]:
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", directory, SOURCES / "Chain.java")
    return ["java", "-XX:+PreserveFramePointer", "-XX:-Inline", "-XX:+UseSerialGC", "-Xbatch",
            "-Dperfmap=true", "-cp", str(directory), "Chain"]


def script(source: str, *command: str | Path) -> Builder:
    return lambda directory: [*map(str, command), str(shutil.copy(SOURCES / source, directory))]


GO_CHAIN = r"main\.inner;main\.\(\*cart\)\.middle;main\.outer;main\.main;runtime\.main"
STRIPPED = "-ldflags=-s -w"

PROGRAMS = {
    "c": Program("C, GNU ld", ("gcc",), native()),
    "lld": Program("C, lld", ("ld.lld",), native("-fuse-ld=lld")),
    "mold": Program("C, mold", ("mold",), native("-fuse-ld=mold")),
    "static": Program("C, static", ("gcc",), native("-static")),
    "no-pie": Program("C, not PIE", ("gcc",), native("-fno-pie", "-no-pie")),
    "musl": Program("C, musl", ("musl-gcc",), native(compiler="musl-gcc")),
    "musl-static": Program("C, musl, static", ("musl-gcc",),
                           native("-static", compiler="musl-gcc")),
    "mini-debug-info": Program("C, MiniDebugInfo", ("xz",), with_mini_debug_info),
    "debuglink": Program("C, debuglink", ("objcopy",), with_debuglink),
    "c++": Program("C++", ("g++",), native(compiler="g++", source="chain.cc"),
                   r"\(anonymous namespace\)::inner;shop::Cart<double>::middle;shop::outer;main"),
    "rust": Program("Rust, legacy mangling", (RUSTC,), rust(),
                    "chain::shop::inner;chain::shop::Cart::middle;chain::shop::outer;chain::main"),
    "rust-v0": Program("Rust, v0 mangling", (RUSTC,), rust("-Csymbol-mangling-version=v0"),
                       "chain::shop::inner;<chain::shop::Cart>::middle;chain::shop::outer;"
                       "chain::main"),
    "go": Program("Go", ("go",), go("chain.go"), GO_CHAIN),
    "go-stripped": Program("Go, stripped", ("go",), go("chain.go", STRIPPED), GO_CHAIN),
    "cgo": Program("Go calling C", ("go",), go("cgo.go"),
                   r"inner;.*runtime\.asmcgocall;.*main\.middle;main\.outer;main\.main"),
    "node": Program("Node.js", ("node",),
                    script("chain.js", "node", "--perf-basic-prof", "--no-turbo-inlining",
                           "--interpreted-frames-native-stack", "--no-logfile-per-isolate",
                           "--logfile=/dev/null"),
                    r"[^;]*inner[^;]*;[^;]*middle[^;]*;([^;]*middle [^;]*;)?[^;]*outer[^;]*",
                    has_jit=True),
    "java": Program("Java", ("java", "javac"), java,
                    ";".join(rf"(void )?Chain\.{name}(\(\))?"  # perf's have signatures
                             for name in ("inner", "middle", "outer")),
                    has_jit=True),
    "python": Program("Python, -X perf", (str(NEW_PYTHON),),
                      script("chain.py", NEW_PYTHON, "-X", "perf"),
                      ";.*".join(f"(py::)?{name}(:[^;]*)?"  # perf's are the map's
                                 for name in ("inner", "middle", "outer", "<module>")),
                      has_jit=True),
}
