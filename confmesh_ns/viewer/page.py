"""A page that follows a command from its start to its end."""

import io
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar

import viser

from confmesh_ns.patches.viser_client import open_server
from confmesh_ns.system.errors import InputError, refuse_any
from confmesh_ns.system.progress import say, watched_by
from confmesh_ns.viewer.text import as_text

_DELIVERY = 15
"""The most seconds to wait for the browsers to have all that was sent."""

_shared: ContextVar[viser.ViserServer | None] = ContextVar("server", default=None)


class Status:
    """A line of text over a progress bar."""

    def __init__(self, server: viser.ViserServer, order: float | None = None) -> None:
        self._text = server.gui.add_markdown("", order=order)
        self._bar = server.gui.add_progress_bar(0, visible=False, order=order and order + 0.5)
        self._shown: tuple[str, int | None] = "", None

    def __call__(self, message: str, share: float | None = None) -> None:
        percent = None if share is None else min(int(100 * share), 100)
        if (message, percent) != self._shown:
            self._shown = message, percent
            self._text.content = as_text(message if percent is None else f"{message}: {percent}%")
            self._bar.value, self._bar.visible = percent or 0, percent is not None


def require_port(port: int) -> None:
    refuse_any({f"--port must be from 0 to 65,535, not {port}": not 0 <= port <= 65_535})


@contextmanager
def serving(host: str, port: int) -> Iterator[viser.ViserServer]:
    """A page that shows the progress of the work inside and how it ends. The training viewer joins it."""
    require_port(port)
    with redirect_stdout(io.StringIO()):  # viser would print a banner with the same address.
        server = open_server(host, port)
    say(f"The viewer is at http://{host}:{server.get_port()}")
    status, token, outcome = Status(server, order=-2), _shared.set(server), "Stopped"
    try:
        with watched_by(status):
            yield server
        outcome = "Finished"
    except InputError as error:
        status(f"Stopped: {error}")
        raise
    finally:
        _shared.reset(token)
        say_goodbye(server, outcome)
        server.stop()


def shared_server() -> viser.ViserServer | None:
    return _shared.get()


def stay() -> None:
    """Keeps the page alive until Ctrl-C."""
    say("The viewer stays open. Ctrl-C ends it.")
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def say_goodbye(server: viser.ViserServer, outcome: str) -> None:
    """Tells the browsers that the command has ended. They keep what they show."""
    server.gui.set_panel_label(f"{outcome}, and disconnected")
    if clients := server.get_clients().values():
        server.flush()
        time.sleep(0.5)
        # A browser answers this request only after it has read all that came before.
        receipts = [threading.Thread(target=c.camera.get_render, args=(1, 1), daemon=True) for c in clients]
        deadline = time.monotonic() + _DELIVERY
        for receipt in receipts:
            receipt.start()
            receipt.join(max(deadline - time.monotonic(), 0))
