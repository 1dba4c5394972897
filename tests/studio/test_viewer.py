"""The viewer in headless Chromium."""

import io
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial import KDTree

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.export.ply import read_ply
from confmesh_ns.export.run import export
from confmesh_ns.settings import ExportSettings
from confmesh_ns.studio.runs import open_run
from tests.studio.conftest import CAMERAS, PLACEMENT, command_line

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
OUTPUTS = {"rgb", "depth", "normal", "confidence", "colour_variance", "normal_variance"}
UPWARD, TABLE = (128, 128, 235), (160, 135, 100)


@contextmanager
def serving(*command, cwd, port_flag="--viewer.websocket-port"):
    """Yields the viewer's port, once it listens, and on loopback alone."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = command_line(*command, port_flag, port)
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not (
                found := [c.laddr for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
            ):
                assert server.poll() is None
                time.sleep(0.2)
            assert set(found) == {("127.0.0.1", port)}
            yield port
        finally:
            server.kill()


def scene_pixels(page):
    shot = page.screenshot(clip={"x": 0, "y": 100, "width": 380, "height": 380})
    return np.array(Image.open(io.BytesIO(shot)).convert("RGB")).reshape(-1, 3)


def colour_map_share(page):
    """How much of the picture is in the colours of the viewer's map for one-channel outputs, and how many it uses."""
    distances, entries = KDTree(255 * np.array(colormaps["turbo"].colors)).query(scene_pixels(page))
    return np.mean(distances < 20), len(set(entries[distances < 20]))


@contextmanager
def browsing(port):
    if CHROMIUM is None and "CI" not in os.environ:
        pytest.skip("needs chromium on PATH, or CHROMIUM set")
    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 720, "height": 640})
        page.set_default_timeout(60_000)
        page.goto(f"http://127.0.0.1:{port}")
        yield page


def wait_until_it_shows(page, colour, share):
    for _ in range(120):
        if np.mean(abs(scene_pixels(page).astype(int) - colour).max(axis=1) < 45) > share:
            return
        page.wait_for_timeout(500)
    raise AssertionError(f"the page never showed {colour}")


def choose(page, now, option):
    page.locator(f"input[value={now}]:visible").first.click()
    page.get_by_role("option", name=option, exact=True).locator("visible=true").first.click()


def test_the_viewer_draws_the_confidence_map_and_the_mesh_during_training(workspace):
    train = "ns-train", "confmesh", "--data", "scene", "--max-num-iterations", 100_000
    early = "--pipeline.model.losses.confidence-from", 0, "--optimizers.confidences.optimizer.lr", 0.03
    with serving(*train, *early, cwd=workspace) as port, browsing(port) as page:
        page.get_by_role("button", name="Hide Train Cams").click()
        choice = page.locator("input[value=rgb]:visible").first
        choice.wait_for()
        assert colour_map_share(page)[0] < 0.2
        choice.click()
        page.get_by_role("option", name="confidence").first.wait_for()
        assert set(page.get_by_role("option").all_inner_texts()) >= OUTPUTS
        page.get_by_role("option", name="confidence").first.click()
        for _ in range(60):
            share, shades = colour_map_share(page)
            if share > 0.7 and shades > 40:
                break
            page.wait_for_timeout(500)
        page.screenshot(path=workspace / "viewer.png")
        assert share > 0.7
        assert shades > 40

        choose(page, "confidence", "rgb")
        choose(page, "photo", "normal")
        page.get_by_role("button", name="Show mesh").click()
        whole = page.get_by_text(re.compile("Showing .* faces")).inner_text()
        wait_until_it_shows(page, UPWARD, 0.02)
        page.screenshot(path=workspace / "mesh.png")
        choose(page, "glb", "ply")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download mesh").click()
        mesh = read_ply(download.value.path())
        assert measure(PLACEMENT.to_input(mesh.vertices), mesh.faces, CAMERAS).f1 > 0.5
        page.locator("input[value^='ns-export confmesh-mesh'][value$='--format ply']").wait_for()

        page.get_by_role("checkbox").last.click()
        page.locator("input[value*='--obb-scale 1.00000 1.00000 1.00000']").wait_for()
        page.get_by_role("button", name="Show mesh").click()
        # The box starts around the cameras, and reaches only the tops of the things on the table.
        cropped = page.get_by_text(re.compile("Showing .* faces")).inner_text()
        assert int(re.sub(r"\D", "", cropped)) < int(re.sub(r"\D", "", whole)) / 2


def test_confmesh_view_draws_a_textured_glb(config, tmp_path):
    scene = open_run(config)
    export(scene, ExportSettings(format="glb", target_num_faces=3000), tmp_path / "mesh.glb")
    with serving("confmesh", "view", "mesh.glb", cwd=tmp_path, port_flag="--port") as port, browsing(port) as page:
        wait_until_it_shows(page, TABLE, 0.03)
        page.screenshot(path=tmp_path / "view.png")


def test_ns_viewer_opens_a_run_on_loopback(config, tmp_path):
    with serving("ns-viewer", "--load-config", config, cwd=tmp_path) as port:
        socket.create_connection(("127.0.0.1", port)).close()
