"""pycolmap's logger takes SIGTERM over as it is imported, and would answer it with a dump of the native stack."""

import signal
import threading


def give_back_sigterm() -> None:
    """Call it after that import. Python has not noticed the change, and so still knows the earlier handler."""
    if (
        threading.current_thread() is threading.main_thread()
        and (earlier := signal.getsignal(signal.SIGTERM)) is not None
    ):
        signal.signal(signal.SIGTERM, earlier)
