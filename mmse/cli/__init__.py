"""The ``mmse`` command: parse, call, print."""

from __future__ import annotations

import gc
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .._support.errors import Keyword, get_message, respell
from .._support.text import escape_controls
from ._parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    Examples
    --------
    >>> main(["plot", "--phi", "2 1; 1 2", "--p", "7 8", "--sigma2", "42", "-o", "bowl.svg"])
    Wrote bowl.svg
    0
    """
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # not every console has θ
    arguments = make_parser().parse_args(argv)
    if argv is None:
        gc.set_threshold(100_000)  # the imports make many objects and no garbage
        # OpenBLAS's threads would else spin for a tenth of a second, on cores that could parse.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
        os.environ["MPLBACKEND"] = "agg"  # figures go to files, whatever display there is
        # Leave by an exception, which removes half-written files.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        # Only now, so that --help need not wait for NumPy.
        module = import_module("._start" if arguments.command == "fit" else "._commands", __name__)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _print_message("warning", message)
            getattr(module, arguments.command)(arguments)
        sys.stdout.flush()
        if argv is None:
            gc.freeze()  # the process is ending, so spare it a last search for garbage
    except KeyboardInterrupt:
        _print_message("error", "interrupted")
        return 130
    except BrokenPipeError:  # the reader, such as head, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        _print_message("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, TypeError, MemoryError) as error:
        _print_message("error", error)
        return 1
    return 0


def _print_message(kind: str, message: BaseException | str) -> None:
    """Print an error or a warning, with the options that it mentions spelt as flags."""
    text = message if isinstance(message, str) else respell(get_message(message), _spell_flag)
    print(f"mmse: {kind}: {escape_controls(text)}", file=sys.stderr)


def _spell_flag(option: Keyword) -> str:
    flag = ("--no-" if option.value is False else "--") + option.name.replace("_", "-")
    return f"{flag} {shlex.quote(option.value)}" if isinstance(option.value, str) else flag
