#!/usr/bin/python3
"""Joins the page, its style and its modules into one C array. Usage: embed.py OUTPUT.c DEPFILE

It knows only the forms that the modules use: `import { a, b } from '../c.js';` and `export` before
a top-level declaration. Each module keeps a scope of its own.
"""
import base64
import hashlib
import posixpath
import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
IMPORT = re.compile(r"^import (\{[^}]*\}) from '(\.[\w./]+)\.js';$", re.M)
EXPORT = re.compile(r"^export ((?:async )?(?:function|const|class) (\w+))", re.M)
TYPE_COMMENT = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.M | re.S)
STYLES = ("theme", "layout", "findings", "timeline", "details", "graph", "table")

sources: list[Path] = []


def read(name: str) -> str:
    sources.append(HERE / name)
    return sources[-1].read_text(encoding="utf-8")


def variable(module: str) -> str:
    return "$" + module.replace("/", "$")


def add_module(name: str, modules: dict[str, str]) -> None:
    """Adds a module after those that it imports."""
    if name in modules:
        return
    code = TYPE_COMMENT.sub("", read(f"src/{name}.js"))

    def bind(statement: re.Match[str]) -> str:
        imported = posixpath.normpath(f"{name}/../{statement[2]}")
        add_module(imported, modules)
        return f"const {statement[1]} = {variable(imported)};"

    exports = ", ".join(exported for _, exported in EXPORT.findall(code))
    code = EXPORT.sub(r"\1", IMPORT.sub(bind, code))
    if unknown := re.search(r"^(import|export)\b.*|<!--|</script", code, re.M | re.I):
        sys.exit(f"viewer/src/{name}.js: cannot embed {unknown[0]}")
    modules[name] = f"const {variable(name)} = (() => {{\n{code}return {{ {exports} }};\n}})();\n"


def page() -> str:
    modules: dict[str, str] = {}
    add_module("main", modules)
    script = "".join(modules.values())
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = "".join(read(f"style/{name}.css") for name in STYLES)
    return (read("page.html").replace("@DIGEST@", digest).replace("@STYLE@", style)
            .replace("@SCRIPT@", script))


def main() -> None:
    output, depfile = map(Path, sys.argv[1:])
    lines = (",".join(map(str, line)) for line in page().encode().splitlines(keepends=True))
    output.write_text("const unsigned char lb_html_template[] = {\n" + ",\n".join(lines) + ",0};\n")
    names = (str(path).replace(" ", "\\ ") for path in sources)
    depfile.write_text(f"{output}: {' '.join(names)}\n")


if __name__ == "__main__":
    main()
