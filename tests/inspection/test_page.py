import base64
import io
import os
import re
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

import slimlite as slim
from slimlite.inspection import page

HOSTILE = "</script><img src=x onerror=\"document.title='broken'\">{title}&amp;"


def small_model():
    x = slim.placeholder("float32", [None, 12, 12, 3])
    with slim.capture() as outputs, slim.variable_scope("net"):
        with slim.arg_scope([slim.conv2d], padding="VALID"):
            net = slim.repeat(x, 2, slim.conv2d, 20, 3, scope="conv")
        slim.fully_connected(slim.flatten(slim.max_pool2d(net, 2, scope="pool")), 7, scope="fc")
    return outputs, {x: np.random.default_rng(0).random((2, 12, 12, 3))}


def maps_in(text):
    found = re.findall(r"data:image/png;base64,([^\"]+)", text)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def test_is_self_contained_and_gives_origins(tmp_path):
    outputs, feeds = small_model()
    text = slim.report(outputs, tmp_path / "r.html", feeds).read_text("utf-8")
    assert re.findall(r'data-name="([^"]+)"', text) == list(outputs)
    assert set(re.findall(r'(?:src|href)="(data:|.)', text)) == {"data:", "#"}
    assert re.search(r"arg_scope at \S*test_page.py:\d+", text)
    assert os.listdir(tmp_path) == ["r.html"]


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_draws_each_channel(tmp_path, layout):
    x = np.zeros((1, 4, 6, 2), "float32")
    x[0, 1, 2, 0], x[0, 3, 0, 1] = 5, -5
    x = x.transpose(0, 3, 1, 2) if layout == "NCHW" else x
    net = slim.max_pool2d(x, 1, 1, data_format=layout)
    first, second = maps_in(slim.report(net, tmp_path / "r.html").read_text("utf-8"))
    assert first.shape == (4, 6)
    assert (first.argmax(), second.argmin()) == (1 * 6 + 2, 3 * 6)


def test_draws_any_array(tmp_path):
    shapes = [(), (3,), (0, 3), (1, 0, 2, 2), (2, 9, 4), (1, 3, 4, 5, 2), (1, 1, 9000, 2)]
    arrays = {str(shape): np.ones(shape) for shape in shapes}
    arrays |= {"text": "a", "flags": np.ones((1, 2, 2, 20), bool), "huge": [1e308, -1e308]}
    arrays |= {"nan": np.full((1, 3, 3, 20), np.nan), "": [1j], "a//b/": np.float16([6e4, np.inf])}
    text = slim.report(arrays, tmp_path / "r.html").read_text("utf-8")
    assert text.count("<article") == len(arrays)
    assert "The first output that is not finite is nan" in text


def test_pictures_share_a_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_ALL_PIXELS", 50_000)
    arrays = {str(size): np.ones((1, size, size, 32)) for size in (4, 8, 100, 200)}
    maps = maps_in(slim.report(arrays, tmp_path / "r.html").read_text("utf-8"))
    assert 45_000 < sum(each.size for each in maps) < 52_000


def test_mistakes(tmp_path, monkeypatch):
    outputs, feeds = small_model()
    with pytest.raises(FileNotFoundError, match="no folder"):
        slim.report(outputs, tmp_path / "missing" / "r.html", feeds)
    with pytest.raises(TypeError, match="path must be"):
        slim.report(outputs, feeds)
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ImportError, match=r"pip install .*\[report\]"):
        slim.report(outputs, tmp_path / "r.html", feeds)


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if not chromium:
            pytest.skip("there is no chromium on PATH")
    assert chromium, "CI must have chromium on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()


@pytest.mark.browser
def test_in_a_browser(tab, tmp_path):
    outputs, feeds = small_model()
    own = slim.add_arg_scope(lambda x, label: slim.collect_named_outputs(None, HOSTILE, x + 1))
    named = {**outputs, HOSTILE: own(outputs["net/fc"], HOSTILE)}
    path = slim.report(named, tmp_path / "r.html", feeds, title=HOSTILE)
    problems, requests = [], []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(path.as_uri())

    def filtered(text):
        tab.fill("#filter", text)
        return tab.locator("article:not([hidden]) h2").all_text_contents()

    assert filtered("CONV_2") == ["net/conv/conv_2"]
    assert tab.locator("#count").text_content() == "1 of 6"
    assert tab.locator("nav a:visible").count() == 1
    assert filtered("net/*/conv") == ["net/conv/conv_1", "net/conv/conv_2"]
    assert filtered("net max_pool2d") == ["net/pool"]
    assert filtered("[(") == []
    assert tab.locator("#none").is_visible()
    assert filtered("onerror") == [HOSTILE]
    assert tab.title() == HOSTILE
    assert tab.locator("img[onerror]").count() == 0
    assert filtered("") == list(named)

    tab.click("#layer0 summary")
    assert tab.locator("#layer0 tr.arg_scope").is_visible()
    tab.set_viewport_size({"width": 340, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

    tab.goto(slim.report({"rgb": np.ones((1, 4, 4, 3))}, tmp_path / "few.html").as_uri())
    widths = {round(each.bounding_box()["width"]) for each in tab.locator(".maps img").all()}
    assert len(widths) == 1


def test_a_batch_of_planes_is_drawn_upright_and_a_sequence_along_time(tmp_path):
    x = slim.placeholder("float32", [1, 4, 10, 2])
    outputs = {
        "plane": slim.math.reduce_max(slim.max_pool2d(x, 1, 1), 3),
        "given": np.ones((1, 4, 10)),
    }
    outputs["sequence"] = slim.conv1d(slim.array.ones([1, 10, 2]), 4, 1)
    page = slim.report(outputs, tmp_path / "r.html", {x: np.ones((1, 4, 10, 2))}).read_text("utf-8")
    pictures = (base64.b64decode(each) for each in re.findall(r'png;base64,([^"]+)', page))
    assert [Image.open(io.BytesIO(each)).size for each in pictures] == [(10, 4)] * 3


@pytest.mark.browser
def test_the_audit_the_graph_and_saliency_in_a_browser(tab, tmp_path):
    x = slim.placeholder("float32", [None, 8, 8, 3])
    maps = slim.conv2d(x, 4, 3, scope="conv")
    odds = slim.softmax(slim.fully_connected(slim.flatten(maps), 3, scope="logits"))
    feeds = {x: np.random.default_rng(0).random((1, 8, 8, 3))}
    saliency = slim.saliency(odds[:, 0], {HOSTILE: maps}, feeds)
    tab.goto(slim.report(odds, tmp_path / "r.html", feeds, saliency=saliency).as_uri())
    assert "activation_fn=None" in tab.locator(".audit li:visible").text_content()
    assert tab.locator(".saliency figcaption").text_content() == HOSTILE
    assert tab.locator(".saliency img").evaluate("image => image.naturalWidth") == 224
    tab.click(".graph summary")
    assert tab.locator(".graph .box:visible").count() == 5
    overflows = "box => [...box.children].some(x => x.getBBox?.().x < box.children[1].getBBox().x)"
    assert not any(each.evaluate(overflows) for each in tab.locator(".graph .box").all())
