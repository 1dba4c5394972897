"""Gaussians that were trained elsewhere, in the PLY layout that splat tools share."""

import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from gsplat.cuda._torch_impl import _eval_sh_bases_fast
from scipy.spatial.transform import Rotation
from trimesh.exchange.ply import load_ply

from confmesh_ns.capture.formats import transforms
from confmesh_ns.capture.frame import Frame
from confmesh_ns.planning.limits import MAX_GAUSSIANS, require_at_most
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.system.errors import InputError


def read_splats(path: Path, transform: Path | None, data: Path, frame: Frame, sh_degree: int) -> Gaussians:
    """Reads a splat file's Gaussians into our trained `frame`.

    The file is in the frame of `data`'s poses, or in the one that nerfstudio's `transform` file leads to.
    """
    g = _read(path, (sh_degree + 1) ** 2 - 1)
    theirs = _nerfstudio_frame(transform, data) if transform else Frame(np.eye(3), np.zeros(3), 1)
    turn = frame.rotation @ theirs.rotation.T
    quats = Rotation.from_matrix(turn) * Rotation.from_quat(g.quats.numpy(), scalar_first=True)
    # The harmonics that give, along each turned direction, what the old ones gave along the unturned one.
    directions = F.normalize(
        torch.randn(200, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64), dim=1
    )
    new, old = (
        _eval_sh_bases_fast((sh_degree + 1) ** 2, d)[:, 1:] for d in (directions @ torch.tensor(turn).T, directions)
    )
    return g._replace(
        means=torch.from_numpy(frame.from_input(theirs.to_input(g.means.numpy()))).float(),
        scales=g.scales + np.log(frame.scale / theirs.scale),
        quats=torch.from_numpy(quats.as_quat(scalar_first=True)).float(),
        features_rest=(new.pinverse() @ old).float() @ g.features_rest,
    )


def count_splats(path: Path) -> int:
    return len(_read(path, 0).means)


def _read(path: Path, harmonics: int) -> Gaussians:
    try:
        with path.open("rb") as file:
            stored = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
    except Exception as error:  # trimesh's reader fails in many ways.
        raise InputError(f"{path} cannot be read as a PLY file: {error}") from error
    count, names = stored["length"], stored["properties"]
    require_at_most(count, MAX_GAUSSIANS, f"the number of Gaussians in {path}")

    def columns(*wanted: str) -> torch.Tensor:
        if missing := [name for name in wanted if name not in names]:
            raise InputError(f"{path} is not a Gaussian splat, or is a compressed one: it has no {missing[0]}.")
        return torch.from_numpy(np.column_stack([np.empty((count, 0)), *(stored["data"][name] for name in wanted)]))

    def numbered(prefix: str, length: int) -> torch.Tensor:
        return columns(*(f"{prefix}_{k}" for k in range(length))).float()

    terms = sum(name.startswith("f_rest_") for name in names) // 3
    rest, zeros = numbered("f_rest", 3 * terms).view(count, 3, terms).mT, torch.zeros(count, 1)
    g = Gaussians(
        columns("x", "y", "z"), numbered("scale", 3), numbered("rot", 4), columns("opacity").float().clamp(-20, 20),
        numbered("f_dc", 3), F.pad(rest, (0, 0, 0, harmonics))[:, :harmonics], zeros, zeros,
    )  # fmt: skip
    g = g.select(sum(values.flatten(1).sum(dim=1) for values in g).isfinite() & g.quats.any(dim=1))  # type: ignore[union-attr]
    if not len(g.means):
        raise InputError(f"{path} holds no Gaussians.")
    return g


def _nerfstudio_frame(transform: Path, data: Path) -> Frame:
    try:
        entries = json.loads(transform.read_bytes())
        matrix, scale = np.array(entries["transform"], float)[:3], float(entries["scale"])
        rotation, origin = matrix[:, :3], -matrix[:, :3].T @ matrix[:, 3]
    except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"{transform} is not a dataparser_transforms.json: {error!r}") from error
    # nerfstudio's transform starts from COLMAP's frame, which ns-process-data turned before it wrote transforms.json.
    if listing := transforms.find(data):
        entries = json.loads(listing.read_bytes())
        applied = np.array(entries.get("applied_transform", np.eye(4)), float)[:3]
        rotation = rotation @ applied[:, :3].T
        origin = (applied[:, :3] @ origin + applied[:, 3]) / float(entries.get("applied_scale", 1))
    return Frame(rotation, origin, scale)
