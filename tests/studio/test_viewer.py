"""The viewer in headless Chromium."""

import io
import os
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

from tests.studio.conftest import command_line

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
OUTPUTS = {"rgb", "depth", "normal", "confidence", "colour_variance", "normal_variance"}


@contextmanager
def serving(*command, cwd):
    """Yields the viewer's port, once it listens, and on loopback alone."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = command_line(*command, "--viewer.websocket-port", port)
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


def colour_map_share(page):
    """How much of the picture is in the colours of the viewer's map for one-channel outputs, and how many it uses."""
    shot = page.screenshot(clip={"x": 0, "y": 100, "width": 380, "height": 380})
    pixels = np.array(Image.open(io.BytesIO(shot)).convert("RGB")).reshape(-1, 3)
    distances, entries = KDTree(255 * np.array(colormaps["turbo"].colors)).query(pixels)
    return np.mean(distances < 20), len(set(entries[distances < 20]))


@pytest.mark.skipif(CHROMIUM is None and "CI" not in os.environ, reason="needs chromium on PATH, or CHROMIUM set")
def test_the_viewer_draws_the_confidence_map_during_training(workspace):
    train = "ns-train", "confmesh", "--data", "scene", "--max-num-iterations", 100_000
    early = "--pipeline.model.losses.confidence-from", 0, "--optimizers.confidences.optimizer.lr", 0.03
    with serving(*train, *early, cwd=workspace) as port, sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 720, "height": 640})
        page.set_default_timeout(120_000)
        page.goto(f"http://127.0.0.1:{port}")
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


def test_ns_viewer_opens_a_run_on_loopback(config, tmp_path):
    with serving("ns-viewer", "--load-config", config, cwd=tmp_path) as port:
        socket.create_connection(("127.0.0.1", port)).close()
