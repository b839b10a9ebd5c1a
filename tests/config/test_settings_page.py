import re
import runpy
from pathlib import Path

from thesis_ae.config.recipe import Recipe

DOCS = Path(__file__).parents[2] / "docs"


def test_settings_page_is_current_and_lists_every_setting():
    page = (DOCS / "settings.md").read_text(encoding="utf-8")
    render_page = runpy.run_path(str(DOCS / "generate_settings.py"))["render_page"]
    assert page == render_page(page), "Run: python docs/generate_settings.py"
    names = re.findall(r"^\| `(\w+)` \|", page.split("\n## ")[0], re.M)
    assert names == list(Recipe("2").as_dict())
