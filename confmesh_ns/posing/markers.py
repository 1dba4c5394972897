"""Printed ArUco markers, whose known size gives the scale."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.distance import pdist

from confmesh_ns.capture import Shot
from confmesh_ns.capture.pixels import decode_as_posed, read_each
from confmesh_ns.checks.sightings import Sightings
from confmesh_ns.system.errors import InputError, refuse_any
from confmesh_ns.system.files import whole_or_nothing
from confmesh_ns.system.progress import say

_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_SIDE, _PAGE, _DOTS = 30, (210, 279), 12
"""A marker's side and the part that A4 and Letter share, in millimetres, and the dots to each."""
_PLACES = 1.6 * np.array([(x, y) for y in range(5) for x in range(4) if x in (0, 3) or y in (0, 4)])
"""Each marker's top left corner on the sheet, in sides. The middle is left for the subject."""
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_SIZE = 2400
"""Markers are looked for at up to this many pixels a side."""
_PARALLAX, _MISS = np.radians(5), np.radians(0.3)
"""A corner's rays must span the first of these, and typically meet within the second."""
_SAME = 0.02
"""Lengths that should be equal may differ by this share."""


def write_sheet(path: Path) -> None:
    refuse_any({f"{path.name} must end in .pdf or .png": path.suffix.lower() not in (".pdf", ".png")})
    page, side = Image.new("L", (_PAGE[0] * _DOTS, _PAGE[1] * _DOTS), 255), _SIDE * _DOTS
    for number, place in enumerate(side * (_PLACES - (_PLACES.max(axis=0) + 1) / 2) + np.divide(page.size, 2)):
        page.paste(Image.fromarray(_DICTIONARY.generateImageMarker(number, side)), tuple(place.round().astype(int)))
    advice = f"Printed at 100%, a black square is {_SIDE} mm wide. Measure one, and pass that: --marker-size {_SIDE}mm"
    ImageDraw.Draw(page).text((page.width / 2, page.height - 17 * _DOTS), advice, 0, anchor="mm", font_size=4 * _DOTS)
    with whole_or_nothing(path) as partial:
        page.convert("1", dither=Image.Dither.NONE).save(partial, dpi=(25.4 * _DOTS,) * 2)
    say(f"Saved {path}. {advice}")


def metres_per_unit(shots: Sequence[Shot], side: float) -> float:
    """The scale of the shots' frame, from markers that are `side` metres wide. An InputError if there are none."""
    markers = _locate(shots)
    if not markers:
        raise InputError(
            "no marker is seen well in two photos. They must be from `confmesh markers`, or ArUco's DICT_4X4_50, and "
            "keep their place beside the subject."
        )
    sides = np.array([pdist(corners) / pdist(_CORNERS) for corners in markers.values()]).mean(axis=1)
    if (abs(sides / (found := np.median(sides)) - 1) > 2 * _SAME).mean() >= 0.5:
        raise InputError("the markers in the photos are not all of one size.")
    # Blur shifts the edges of a square but not its middle, so on a whole sheet the distances between them are surer.
    if len(numbers := [number for number in markers if number < len(_PLACES)]) >= 3:
        spacings = pdist([markers[number].mean(axis=0) for number in numbers]) / pdist(_PLACES[numbers])
        if np.quantile(abs(spacings / found - 1), 0.8) < _SAME:
            found = np.average(spacings, weights=pdist(_PLACES[numbers]) ** 2 * (abs(spacings / found - 1) < _SAME))
    say(f"The scale is from {len(markers)} markers, whose sizes differ by {np.std(sides) / found:.1%}.")
    return side / float(found)


def _locate(shots: Sequence[Shot]) -> dict[int, np.ndarray]:
    """The [4, 3] corners of each marker that is found to be a square."""
    seen = [each or {} for each in read_each(_detect, shots, "Finding markers")]
    marks = [(k, (number, c), at[c]) for k, each in enumerate(seen) for number, at in each.items() for c in range(4)]
    sightings, names = Sightings.of_marks(marks)
    if not names:
        return {}
    points, parallax, errors = sightings.triangulate(shots)
    meeting = sightings.track_sums(np.sign(_MISS - errors)) > 0
    corners = {name: point for name, point, sure in zip(names, points, meeting & (parallax > _PARALLAX)) if sure}
    whole = (number for number, count in Counter(number for number, _ in corners).items() if count == 4)
    markers = {number: np.array([corners[number, c] for c in range(4)]) for number in whole}
    return {n: at for n, at in markers.items() if (sides := pdist(at) / pdist(_CORNERS)).std() < _SAME * sides.mean()}


def _detect(shot: Shot) -> dict[int, np.ndarray]:
    """The [4, 2] corners, in the lens's pixels, of each marker that the photo shows once."""
    shrink = max(shot.lens.width / _SIZE, shot.lens.height / _SIZE, 1)
    size = round(shot.lens.width / shrink), round(shot.lens.height / shrink)
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    grey = cv2.cvtColor(decode_as_posed(shot, size)[0], cv2.COLOR_RGBA2GRAY)
    corners, numbers, _ = cv2.aruco.ArucoDetector(_DICTIONARY, options).detectMarkers(grey)
    found, scale = np.ravel(numbers).tolist(), np.divide((shot.lens.width, shot.lens.height), size)
    return {int(number): (at[0] + 0.5) * scale for number, at in zip(found, corners) if found.count(number) == 1}
