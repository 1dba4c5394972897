"""Text for viser's panel. Its Markdown is MDX, which runs as code, so nothing of the user's may go in as it is."""

import json

import numpy as np

from confmesh_ns.export.shading import confidence_colours


def as_text(message: str) -> str:
    """Shown letter for letter, and wrapped even inside a long path."""
    literal = json.dumps(message).replace("!", r"\u0021")  # viser would read the file that "![](…)" names.
    return '<span style={{overflowWrap: "anywhere", whiteSpace: "pre-wrap"}}>{' + literal + "}</span>"


def confidence_legend() -> str:
    stops = ", ".join(f"rgb({r}, {g}, {b})" for r, g, b in confidence_colours(np.linspace(0, 1, 9)))
    bar = f'<span style={{{{display: "block", height: "0.8em", background: "linear-gradient(to right, {stops})"}}}} />'
    return f'{bar}<span>0, a guess</span><span style={{{{float: "right"}}}}>1, well supported</span>'
