"""Loaded by an inspected Python at its start, to tell the tracer what no system call shows."""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(__file__)


def tell(kind: str, text: object) -> None:
    try:
        os.access(f"{FOLDER}/@{kind}/python/{text}"[:1000], os.F_OK)
    except ValueError:  # a NUL, or what cannot be encoded
        pass


def watch_variables() -> None:
    """Copying the environment reads each variable in turn, which is told as one read of "*"."""
    environ: "Any" = type(os.environ)
    get, put, iterate = environ.__getitem__, environ.__setitem__, environ.__iter__
    own: "set[object]" = set()  # what the program has set holds nothing of the user's
    coming: "list[object]" = []

    def told_get(self: "os._Environ[str]", name: str) -> str:
        if coming and coming[-1] == name:
            coming.pop()
        elif name not in own:
            coming.clear()
            tell("getenv", os.fsdecode(name) if isinstance(name, bytes) else name)
        value: str = get(self, name)
        return value

    def noted_put(self: "os._Environ[str]", name: str, value: str) -> None:
        put(self, name, value)
        own.add(name)

    def told_iterate(self: "os._Environ[str]") -> object:
        tell("getenv", "*")
        coming[:] = reversed(list(iterate(self)))
        return iterate(self)

    setattr(environ, "__getitem__", told_get)
    setattr(environ, "__setitem__", noted_put)
    setattr(environ, "__iter__", told_iterate)


def audit(event: str, arguments: "tuple[object, ...]") -> None:
    if event == "import":
        tell("import", arguments[0])
    elif event == "compile" and isinstance(arguments[0], bytes) and str(arguments[1]).startswith("<"):
        tell("eval", arguments[0][:200].decode(errors="replace"))


def load_the_systems_own() -> None:
    this, path = sys.modules.pop(__name__), sys.path[:]
    sys.path[:] = [folder for folder in path if folder != FOLDER]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this
    if FOLDER in path:
        sys.path.insert(path.index(FOLDER), FOLDER)


load_the_systems_own()
watch_variables()
if hasattr(sys, "addaudithook"):
    sys.addaudithook(audit)
