"""The page in headless Chromium. Every test also fails on a console error or an outside request."""

import shutil
import sys
from io import BytesIO

import numpy as np
import PIL.Image
import pytest
from helpers import UTM, write_raster

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

HIT, FALSE_ALARM, MISS = (46, 230, 190), (255, 70, 110), (255, 220, 30)
WITH_MAP = "async (given) => { const { map } = await import('./viewer.js'); %s }"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def show(browser, view):
    page = browser.new_page(viewport={"width": 900, "height": 600})
    faults, requests, urls = [], [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def show(*given, **options):
        urls.append(view(*given, **options).url)
        page.goto(urls[0])
        settle(page)
        return page

    yield show
    page.close()
    assert not faults
    assert requests and all(url.startswith(urls[0]) for url in requests)


def settle(page):
    """Waits until all has loaded and been drawn."""
    page.evaluate(
        """async () => {
        const frame = () => new Promise(requestAnimationFrame);
        const busy = '.leaflet-zoom-anim, .leaflet-tile:not(.leaflet-tile-loaded)';
        const fading = () => [...document.querySelectorAll('.leaflet-tile')]
            .some((tile) => tile.style.opacity < 1);
        do await frame();
        while (document.body.ariaBusy !== 'false' || document.querySelector(busy) || fading());
        await frame(); await frame();
    }"""
    )


def on_screen(page, x, y):
    point = page.evaluate(WITH_MAP % "return map.latLngToContainerPoint(given);", [y, x])
    return point["x"] + page.locator("#map").bounding_box()["x"], point["y"]


def seen(page, x, y, reach=3):
    """The pixels of the screen round a point of the image."""
    settle(page)
    left, top = on_screen(page, x, y)
    clip = {"x": left - reach, "y": top - reach, "width": 2 * reach, "height": 2 * reach}
    return np.asarray(PIL.Image.open(BytesIO(page.screenshot(clip=clip))).convert("RGB"), int)


def shows(page, x, y, colour, reach=3):
    return np.abs(seen(page, x, y, reach) - colour).max(2).min() < 60


def is_bare(page, x, y):
    return np.abs(seen(page, x, y) - 60).max() < 5


def counts(page, section):
    rows = page.locator(f"#{section} .row").all()
    return [row.locator("span").all_text_contents() for row in rows]


def test_zoom_slide_toggle_and_click(show, grey, write_objects, tmp_path):
    found = write_objects(
        tmp_path / "found.csv",
        ("scene", "ship", 0.9, (300, 200, 80, 20, 0)),
        ("scene", "ship", 0.3, (300, 260, 80, 20, 180)),
        ("scene", "car", 0.6, (300, 140, 80, 20, 0)),
    )
    page = show(grey(), found)
    assert counts(page, "classes") == [["ship", "2"], ["car", "1"]]
    assert not is_bare(page, 346, 200) and is_bare(page, 254, 200)  # the mark is on the bow

    span = on_screen(page, 340, 200)[0] - on_screen(page, 260, 200)[0]
    page.get_by_role("button", name="Zoom in").click()
    assert not is_bare(page, 300, 270) and is_bare(page, 300, 260)
    assert on_screen(page, 340, 200)[0] - on_screen(page, 260, 200)[0] > 1.9 * span

    page.get_by_label("Lowest score").fill("0.6")
    assert counts(page, "classes") == [["ship", "1"], ["car", "1"]]
    assert is_bare(page, 300, 270) and not is_bare(page, 300, 150)
    page.get_by_label("car").uncheck()
    assert page.inner_text("#total") == "1 shown" and is_bare(page, 300, 150)

    page.mouse.click(*on_screen(page, 320, 200))
    expect(page.locator(".details h3")).to_have_text("ship")
    facts = page.locator(".details dd").all_text_contents()
    assert facts[:3] == ["0.90", "20.0 \N{MULTIPLICATION SIGN} 5.0 m", "90° from north"]
    page.get_by_label("Lowest score").fill("0.95")
    expect(page.locator(".details")).to_have_count(0)


def test_a_large_scene_turns_from_dots_to_boxes_on_sharp_tiles(show, write_objects, tmp_path):
    stripes = np.full((700, 6000), 60, np.uint8)
    stripes[:300, 5000::2] = 255  # only full resolution shows these
    scene = write_raster(tmp_path / "scene.tif", stripes, tiled=True, **UTM)
    found = write_objects(tmp_path / "found.csv", ("scene", "car", 0.9, (5500, 400, 30, 20, 0)))
    page = show(scene, found)
    assert not is_bare(page, 5500, 400) and is_bare(page, 3000, 400)
    page.evaluate(WITH_MAP % "map.setView([300, 5500], 0, { animate: false });")
    assert np.ptp(seen(page, 5500, 200)) > 150
    assert is_bare(page, 5500, 400) and not is_bare(page, 5500, 410)


def test_labels_colour_hits_misses_and_false_alarms(show, grey, write_objects, tmp_path):
    grey("set/a.tif"), grey("set/b.tif")
    boxes = [(300, y, 80, 20, 0) for y in (100, 200, 300)]
    rows = [("a", "ship", "", boxes[0]), ("a", "ship", "", boxes[1]), ("b", "ship", "", boxes[2])]
    write_objects(tmp_path / "set/labels.csv", *rows)
    rows = [("a", "ship", 0.5, boxes[0]), ("a", "ship", 0.8, boxes[2])]
    page = show(tmp_path / "set", write_objects(tmp_path / "found.csv", *rows))
    assert counts(page, "classes") == [["ship", "1", "1", "1"]]
    for y, colour in ((110, HIT), (210, MISS), (310, FALSE_ALARM)):
        assert shows(page, 300, y, colour, reach=8)

    page.get_by_label("Lowest score").fill("0.6")  # which turns the hit into a miss
    assert counts(page, "verdicts")[:3] == [["Hits", "0"], ["False alarms", "1"], ["Misses", "2"]]
    assert shows(page, 300, 110, MISS, reach=8)

    page.keyboard.press("n")
    expect(page.locator("h1")).to_have_text("b")
    assert shows(page, 300, 310, MISS, reach=8) and is_bare(page, 300, 110)
    assert page.inner_text("#score-text") == "0.60"


@pytest.mark.skipif(sys.platform == "win32", reason="no file can have this name")
def test_names_stay_text(show, grey, write_objects, tmp_path):
    image, names = "<img src=x onerror=alert(1)>", ["<script>alert(1)</script>", "../x"]
    grey(f"set/{image}.tif"), grey("set/z.tif")
    rows = [(image, name, 0.9, (300, 300 - 100 * n, 80, 20, 0)) for n, name in enumerate(names)]
    page = show(tmp_path / "set", write_objects(tmp_path / "<script>.csv", *rows))
    assert page.inner_text("h1") == image and image in page.inner_text("#images")
    assert "<script>.csv" in page.inner_text("#origins")
    assert [row[0] for row in counts(page, "classes")] == names
    page.mouse.click(*on_screen(page, 300, 300))
    expect(page.locator(".details h3")).to_have_text(names[0])
    assert page.locator("body script, body img").count() == 0
