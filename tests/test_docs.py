"""The README and the docs: their examples run, their links lead somewhere, and their tables are complete."""

import pathlib
import re

import pytest
from support import run_command, run_python

from framestep import processors
from framestep.recipes.recipe import SETTINGS

ROOT = pathlib.Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}
EXAMPLES = {name: re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE) for name, text in TEXTS.items()}


@pytest.mark.sweep
@pytest.mark.parametrize("name", [name for name in PAGES if EXAMPLES[name]])
def test_a_pages_examples_run_in_order(name, tmp_path):
    result = run_python("\n".join(EXAMPLES[name]), cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        target = PAGES[name].parent / (path or name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", TEXTS[target.name], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    assert name == "README.md" or f"(docs/{name})" in TEXTS["README.md"]


def test_the_recipe_tables_are_those_of_the_declarations():
    tables = run_command("recipes").stdout
    assert "dqn_zoo" in tables and tables in TEXTS["recipes.md"]


def test_every_field_and_stage_is_documented():
    assert [field for field in SETTINGS if f"`{field}`" not in TEXTS["recipes.md"]] == []
    assert [name for name in processors.__all__ if name not in TEXTS["processors.md"]] == []
