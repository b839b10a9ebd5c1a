"""The page of `fit --report`, in a browser."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = '</script><a href="x">a</a>'
SECTION = "section:not([hidden])"


@pytest.mark.skipif(not BROWSER, reason="neither chromium nor google-chrome is installed")
def test_map_can_be_colored_hovered_and_zoomed(cli):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(18, 3)), columns=["x", "y", MARKUP])
    frame["species"] = [MARKUP, "b", "c"] * 6
    frame.to_csv("t.csv", index=False)
    assert cli("fit t.csv --code-size 2,3 --report r.html").exit_code == 0
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(offline=True)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("r.html").absolute().as_uri())
        chart = page.locator(f"{SECTION} .map")
        expect(chart.locator(".legendtext")).to_have_text([MARKUP, "b", "c"])
        points = chart.locator(".scatterlayer .point")
        expect(points).to_have_count(18)
        points.first.hover(force=True)
        expect(chart.locator(".hovertext")).to_contain_text(f"species: {MARKUP}")

        def get_width():
            return chart.evaluate("({ layout }) => layout.xaxis.range[1] - layout.xaxis.range[0]")

        width = get_width()
        chart.locator("[data-title='Zoom in']").click()
        assert get_width() < width
        page.select_option(f"{SECTION} select[name=color]", label=MARKUP)
        expect(chart.locator(".colorbar")).to_have_count(1)

        page.select_option("select[name=size]", label="3")
        expect(page.locator(f"{SECTION} .variance .bars .point")).to_have_count(3)
        expect(page.locator(f"{SECTION} .loadings g.xtick")).to_have_text(["x", "y", MARKUP])
        expect(page.locator(f"{SECTION} .traversal .legendtext")).to_have_count(3)
        expect(page.locator("a")).to_have_count(0)
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
