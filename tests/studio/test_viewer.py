"""The viewer in headless Chromium."""

import http.client
import io
import json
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
import trimesh
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.spatial import KDTree

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.export.ply import read_ply, write_ply
from confmesh_ns.export.shading import confidence_colours
from confmesh_ns.meshing import Mesh
from confmesh_ns.viewer.inspector import inspect
from confmesh_ns.viewer.page import Status
from confmesh_ns.viewer.page import serving as serving_here
from confmesh_ns.viewer.saved_mesh import SavedMesh
from tests.studio.conftest import CAMERAS, PLACEMENT, STEPS, command_line

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
OUTPUTS = {"rgb", "depth", "normal", "confidence", "colour_variance", "normal_variance"}
UPWARD, TABLE, OUTLINE, CAMERA = (128, 128, 250), (160, 135, 100), (255, 0, 200), [(255, 120, 0), (255, 160, 75)]
DRAW_SPARINGLY = """
const now = performance.now.bind(performance);
performance.now = () => now() / 10;  // At a low frame rate the page would draw coarsely, which blurs lines.
window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 100);
for (const name of ["clear", "drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
    const usual = WebGL2RenderingContext.prototype[name];
    WebGL2RenderingContext.prototype[name] = function (...values) { if (window.looking) usual.apply(this, values); };
}"""
"""Software rendering would take the cores from the command under test, so the scene is drawn only for a screenshot."""
expect.set_options(timeout=40_000)


@contextmanager
def serving(*command, cwd, port_flag="--viewer.websocket-port"):
    """Yields the viewer's port and its process, once it listens, and on loopback alone."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = command_line(*command, port_flag, port)
    with subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL) as server:
        try:
            while not (
                found := [c.laddr for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
            ):
                assert server.poll() is None
                time.sleep(0.2)
            assert set(found) == {("127.0.0.1", port)}
            yield port, server
        finally:
            server.kill()


@contextmanager
def browsing(port):
    """Also checks that the page asks nothing of any other host."""
    if CHROMIUM is None and "CI" not in os.environ:
        pytest.skip("needs chromium on PATH, or CHROMIUM set")
    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser, requests = playwright.chromium.launch(executable_path=CHROMIUM, args=flags), []
        page = browser.new_page(viewport={"width": 720, "height": 560})
        page.set_default_timeout(40_000)
        page.add_init_script(DRAW_SPARINGLY)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(own := f"http://127.0.0.1:{port}")
        yield page
        assert [url for url in requests if own not in url and not url.startswith("data:")] == []


def scene_pixels(page):
    page.evaluate("window.looking = true; new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)))")
    shot = page.screenshot(clip={"x": 0, "y": 100, "width": 380, "height": 380})
    page.evaluate("window.looking = false")
    return np.array(Image.open(io.BytesIO(shot)).convert("RGB")).reshape(-1, 3)


def share_of(page, colours, tolerance=45):
    return np.mean(KDTree(np.reshape(colours, (-1, 3))).query(scene_pixels(page), p=np.inf)[0] <= tolerance)


def wait_until_it_shows(page, colours, share, tolerance=45):
    for _ in range(60):
        if share_of(page, colours, tolerance) > share:
            return
        page.wait_for_timeout(500)
    raise AssertionError(f"the page never showed {colours}")


def choose(page, now, option):
    page.locator(f"input[value='{now}']:visible").first.click()
    page.get_by_role("option", name=option, exact=True).locator("visible=true").first.click()


def button(page, name):
    return page.get_by_role("button", name=name)


def field(page, label):
    return page.locator("div", has=page.locator(f"> div > p > label:text-is('{label}')")).locator("input").last


def sees(page, text):
    (found := page.get_by_text(re.compile(text)).locator("visible=true").first).wait_for()
    return found.inner_text()


def test_ns_train_opens_on_the_subject_marks_a_stale_mesh_and_ends_on_the_mesh(workspace, tmp_path):
    train = "ns-train", "confmesh", "--data", workspace / "scene", "--max-num-iterations", 300
    with serving(*train, cwd=tmp_path) as (port, process), browsing(port) as page:
        button(page, "Pause Training").click()
        button(page, "Hide Train Cams").click()
        wait_until_it_shows(page, TABLE, 0.1)
        choose(page, "photo", "normal")
        button(page, "Show mesh").click()
        expect(button(page, "Download mesh")).to_be_disabled()
        sees(page, "Showing .* faces")
        wait_until_it_shows(page, UPWARD, 0.1)
        button(page, "Resume Training").click()
        sees(page, "training has gone on")
        button(page, "Hide mesh").click()

        assert process.wait(180) == 0
        sees(page, "Finished, and disconnected")
        sees(page, "Training has finished, after 300 steps")
        wait_until_it_shows(page, UPWARD, 0.1)
        expect(button(page, "Show mesh")).to_be_disabled()


def test_ns_viewer_shows_a_finished_run_and_honours_every_press(config, tmp_path):
    with serving("ns-viewer", "--load-config", config, cwd=tmp_path) as (port, _), browsing(port) as page:
        sees(page, f"Step: {STEPS}")
        expect(button(page, "Pause Training")).to_be_hidden()
        button(page, "Hide Train Cams").click()
        page.locator("input[value=rgb]:visible").first.click()
        page.get_by_role("option", name="confidence").first.wait_for()
        assert set(page.get_by_role("option").all_inner_texts()) >= OUTPUTS
        page.get_by_role("option", name="confidence").first.click()
        sees(page, "well supported")
        wait_until_it_shows(page, confidence_colours(np.array([0.9, 1])), 0.1, tolerance=20)
        choose(page, "confidence", "rgb")

        choose(page, "glb", "ply")
        button(page, "Download mesh").click()
        expect(button(page, "Show mesh")).to_be_disabled()
        with page.expect_download() as download:
            page.reload()
        mesh = read_ply(download.value.path())
        assert measure(PLACEMENT.to_input(mesh.vertices), mesh.faces, CAMERAS).f1 > 0.8

        button(page, "Show mesh").click()
        button(page, "Hide mesh").click()
        expect(button(page, "Show mesh")).to_be_enabled()
        expect(page.get_by_text("Showing")).to_be_hidden()
        button(page, "Show mesh").click()
        sees(page, "Showing .* faces")
        page.get_by_role("checkbox").last.click()
        sees(page, "the crop box has changed")
        wait_until_it_shows(page, OUTLINE, 0.001)
        field(page, "Crop center").fill("50")
        page.locator("input[value*='--obb-center 0.00000 0.00000 50.00000']").wait_for(state="attached")
        button(page, "Download mesh").click()
        sees(page, "The crop box holds no surface")

        page.get_by_role("tab", name="Export").click()
        page.locator("input[value^='ns-export confmesh-mesh'][value$='--format ply']").wait_for()
        expect(page.get_by_text("not currently supported")).to_be_hidden()
        page.get_by_role("tab", name="Render").click()
        for _ in range(2):
            button(page, "Add Keyframe").click()
        choose(page, "Perspective", "Fisheye")
        button(page, "Preview Render").click()
        sees(page, "Only perspective views")
        button(page, "Exit Render Preview").click()
        expect(page.get_by_text("Only perspective views")).to_be_hidden()


def test_reconstruct_shows_its_stages_and_then_the_mesh_which_can_be_measured(workspace, tmp_path):
    command = "confmesh", "reconstruct", workspace / "scene", "--preset", "fast", "--output", "mesh.glb", "--viewer"
    with serving(*command, cwd=tmp_path, port_flag="--port") as (port, process), browsing(port) as page:
        sees(page, r"Training: \d+%")
        assert process.wait(180) == 0
        sees(page, "Finished, and disconnected")
        sees(page, "Photos: 24 used")
        wait_until_it_shows(page, TABLE, 0.1)

    with serving_here("127.0.0.1", 0) as server, browsing(server.get_port()) as page:
        inspect(server, SavedMesh.read(tmp_path / "mesh.glb"))
        choose(page, "photo", "confidence")
        sees(page, "well supported")
        button(page, "Pick two points").click()
        for prompt, place in (("first point", (200, 330)), ("second point", (350, 380))):
            sees(page, prompt)
            page.mouse.click(*place)
        length = float(sees(page, "Length").split()[1])
        field(page, "Real length").fill("120mm")
        button(page, "Save at real size").click()
        sees(page, "Saved .*mesh_real_size.glb")
        page.get_by_role("checkbox").click()
        page.wait_for_timeout(1000)
        assert share_of(page, CAMERA) < 0.02  # The opening photo's marker is not in the way.
        page.mouse.move(200, 300)
        page.mouse.wheel(0, 1500)
        wait_until_it_shows(page, CAMERA, 0.002)
        page.get_by_role("checkbox").click()
        page.wait_for_timeout(2000)
        assert share_of(page, CAMERA) < 0.002
    before, after = (trimesh.load(tmp_path / name).extents for name in ("mesh.glb", "mesh_real_size.glb"))
    assert 0.2 < length / PLACEMENT.scale < 1.5
    np.testing.assert_allclose(after / before, 0.12 / length, rtol=1e-3)
    assert json.loads((tmp_path / "mesh_real_size.glb.json").read_bytes())["unit"] == "m"


def test_a_dark_mesh_keeps_its_colour_text_stays_text_and_only_the_pages_files_are_served(tmp_path):
    ball = trimesh.creation.icosphere()
    dark = np.full(ball.vertices.shape, 20, np.uint8)
    write_ply(Mesh(ball.vertices, ball.faces, ball.vertex_normals, dark, np.ones(len(dark))), tmp_path / "ball.ply")
    with serving_here("127.0.0.1", 0) as server, browsing(server.get_port()) as page:
        inspect(server, SavedMesh.read(tmp_path / "ball.ply"))
        wait_until_it_shows(page, (20, 20, 20), 0.2, tolerance=1)
        Status(server)(text := 'a {1 + 1} <b>"c"</b> ![d](e.png) `f` \\')
        page.get_by_text(text, exact=True).wait_for()
        for path, status in (("/logo.svg", 200), ("/../../__init__.py", 404)):
            (connection := http.client.HTTPConnection("127.0.0.1", server.get_port())).request("GET", path)
            assert connection.getresponse().status == status
