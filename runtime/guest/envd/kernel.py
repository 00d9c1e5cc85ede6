"""The Python kernel of the code interpreter; see contexts.h. It uses IPython where that is installed."""

import ast
import asyncio
import base64
import builtins
import codecs
import contextlib
import inspect
import io
import json
import linecache
import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
import types
from typing import Any, Iterator, Optional

# E2B's name for each kind of result, with its media type and the method that gives it.
FORMATS = {"html": "text/html", "markdown": "text/markdown", "svg": "image/svg+xml", "png": "image/png", "jpeg": "image/jpeg",
           "pdf": "application/pdf", "latex": "text/latex", "json": "application/json", "javascript": "application/javascript"}
PLOTS = "cordon_plots"

client: Optional[socket.socket] = None
lock = threading.RLock()
pipes: "dict[int, tuple[str, codecs.IncrementalDecoder]]" = {}
shell: Any = None


def send(kind: str, **members: Any) -> None:
    with lock, contextlib.suppress(OSError):
        if client:
            client.sendall(json.dumps({"type": kind, **members}, default=str).encode() + b"\n")


def pass_output() -> None:
    with lock:
        for pipe, (name, decoder) in pipes.items():
            with contextlib.suppress(BlockingIOError):
                if text := decoder.decode(os.read(pipe, 1 << 16)):
                    send(name, text=text, timestamp=time.time_ns())


def capture_output() -> None:
    """By descriptor, so that what subprocesses and C libraries print is captured too."""
    for number, name in ((1, "stdout"), (2, "stderr")):
        ours, theirs = os.pipe()
        os.dup2(theirs, number)
        os.close(theirs)
        os.set_blocking(ours, False)
        pipes[ours] = (name, codecs.getincrementaldecoder("utf-8")("replace"))
        setattr(sys, name, open(number, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False))

    def follow() -> None:
        while select.select(list(pipes), [], []):
            pass_output()

    threading.Thread(target=follow, daemon=True).start()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    pass_output()


def publish(data: "dict[str, Any]", *_: Any, is_main: bool = False, **__: Any) -> None:
    found = {name: data[media] for name, media in {"text": "text/plain", **FORMATS}.items() if data.get(media) is not None}
    flush()
    send("result", is_main_result=is_main,
         **{name: base64.b64encode(value).decode() if isinstance(value, bytes) else value for name, value in found.items()})


def represent(value: Any) -> "dict[str, Any]":
    if shell:
        data = dict(shell.display_formatter.format(value)[0])
    else:
        methods = {media: getattr(value, f"_repr_{name}_", None) for name, media in FORMATS.items() if not isinstance(value, type)}
        data = {"text/plain": repr(value), **{media: method() for media, method in methods.items() if callable(method)}}
    if isinstance(value, (dict, list)):
        with contextlib.suppress(TypeError, ValueError):
            data["application/json"] = json.loads(json.dumps(value, allow_nan=False))
    if "matplotlib.figure" in sys.modules and isinstance(value, sys.modules["matplotlib.figure"].Figure):
        picture = io.BytesIO()
        value.savefig(picture, format="png", bbox_inches="tight")
        data["image/png"] = picture.getvalue()
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close(value)
    return data


def display(*values: Any, **_: Any) -> None:
    for value in values:
        publish(represent(value))


def show_plots(*_: Any, **__: Any) -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        display(*map(pyplot.figure, pyplot.get_fignums()))


class Plots(types.ModuleType):
    """A matplotlib backend: Agg, with a show() that sends the figures."""

    show = staticmethod(show_plots)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        agg = __import__("matplotlib.backends.backend_agg", fromlist=["_"])
        vars(self).update({key: value for key, value in vars(agg).items() if not key.startswith("_")}, show=show_plots)
        return getattr(agg, name)


def start_ipython(main: types.ModuleType) -> Any:
    try:
        shells = __import__("IPython.core.interactiveshell", fromlist=["_"])
    except ImportError:
        return None
    settings = sys.modules["traitlets.config"].Config({"HistoryManager": {"enabled": False}})
    made = shells.InteractiveShell.instance(config=settings, user_module=main)
    made.display_pub.publish = publish
    made.enable_gui = made.enable_matplotlib = lambda *_: (None, PLOTS)
    return made


@contextlib.contextmanager
def with_variables(variables: "dict[str, str]") -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def evaluate(tree: Any, name: str, mode: str, loop: asyncio.AbstractEventLoop) -> Any:
    code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    value = eval(code, vars(sys.modules["__main__"]))
    return loop.run_until_complete(value) if code.co_flags & inspect.CO_COROUTINE else value


def run_cell(source: str, name: str, loop: asyncio.AbstractEventLoop) -> None:
    source = shell.transform_cell(source) if shell else source
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    tree = ast.parse(source, name)
    last = tree.body[-1] if tree.body and not source.rstrip().endswith(";") else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    evaluate(tree, name, "exec", loop)
    value = evaluate(ast.Expression(last.value), name, "eval", loop) if isinstance(last, ast.Expr) else None
    if value is not None:
        vars(sys.modules["__main__"])["_"] = value
        publish(represent(value), is_main=True)
    show_plots()


def report(error: BaseException) -> None:
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith("<cell"):
        frames = frames.tb_next
    flush()
    send("error", name=type(error).__name__, value=str(error), traceback="".join(traceback.format_exception(type(error), error, frames)))


def answer(connection: socket.socket, count: int, loop: asyncio.AbstractEventLoop) -> bool:
    """Returns False if nobody was waiting for it any more."""
    global client
    try:
        request = json.loads(connection.makefile("rb").readline())
        connection.sendall(b"\0")
    except (OSError, ValueError):
        return False
    client = connection
    send("number_of_executions", execution_count=count)
    try:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with with_variables(request.get("env_vars") or {}):
                run_cell(request.get("code") or "", f"<cell {count}>", loop)
        finally:
            signal.signal(signal.SIGINT, lambda *_: None)
    except BaseException as error:
        report(error)
    flush()
    with lock, contextlib.suppress(OSError):
        client = None
        connection.sendall(b"\0")
    return True


def leave_sockets(listener: socket.socket) -> None:
    """For a forked child. If it kept them, a kernel that has died would seem to be alive."""
    global client
    for held in filter(None, (listener, client)):
        with contextlib.suppress(OSError):
            os.close(held.detach())
    client = None


def serve() -> None:
    global shell
    listener = socket.socket(fileno=3)
    listener.set_inheritable(False)
    os.register_at_fork(after_in_child=lambda: leave_sockets(listener))
    signal.signal(signal.SIGINT, lambda *_: None)
    capture_output()
    sys.modules[PLOTS] = Plots(PLOTS)
    os.environ.setdefault("MPLBACKEND", f"module://{PLOTS}")
    shell = start_ipython(sys.modules["__main__"])
    setattr(builtins, "display", display)
    loop, count = asyncio.new_event_loop(), 1
    while True:
        with listener.accept()[0] as connection:
            count += answer(connection, count, loop)


serve()
