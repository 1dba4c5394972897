"""viser's page loads Google's analytics, darkens every colour, and forgets all when its server ends.

Its server also sends any file that a path with ".." leads to. So it is given these files in place of its own folder.
"""

import re
import socket
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import viser
import viser.infra

_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data: ws: wss:"
_EDITS = {
    "index.html": {
        r"(?s)<!-- Google tag.*?(?=<meta)": f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}" />',
    },
    "assets/index-*.js": {
        r"NoToneMapping:ACESFilmicToneMapping": "NoToneMapping:NoToneMapping",
        # The panel stays when the connection closes, and one with a label does not seem to be waiting.
        r'(?<=\.type==="closed"\?\()it\(\),': "",
        r'(?<=transition:"skew-down",mounted:!_e)': '&&rt===""',
    },
}


class _ClientFiles:
    """Stands for the folder that viser serves."""

    def __init__(self, original: Path) -> None:
        self._edited = tempfile.TemporaryDirectory()
        self._files = {path.relative_to(original): path for path in original.rglob("*") if path.is_file()}
        for pattern, edits in _EDITS.items():
            text = (path := next(original.glob(pattern))).read_text("utf-8")
            for old, new in edits.items():
                text, count = re.subn(old, new, text)
                assert count == 1, f"viser's {path.name} has changed: {old}"
            copy = self._files[path.relative_to(original)] = Path(self._edited.name, path.name)
            copy.write_text(text, "utf-8")

    def __truediv__(self, name: str) -> Path:
        return self._files.get(Path(name), Path(self._edited.name, "missing"))


def open_server(host: str, port: int, *, verbose: bool = False) -> viser.ViserServer:
    """A viser server with the mended page. It takes the next free port if this one is not."""
    if not port:  # viser would not say which one the system gave it.
        with socket.create_server((host, 0)) as probe:
            port = probe.getsockname()[1]
    usual = viser.infra.WebsockServer

    def with_our_files(*, http_server_root: Path, **options: Any) -> Any:
        return usual(http_server_root=_client_files(http_server_root), **options)

    viser.infra.WebsockServer = with_our_files  # type: ignore
    try:
        return viser.ViserServer(host, port, verbose=verbose)
    finally:
        viser.infra.WebsockServer = usual  # type: ignore[misc]


_client_files: Any = cache(_ClientFiles)
