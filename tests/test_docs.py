"""The README and the docs: their examples run, their links lead somewhere, and their tables are complete."""

import pathlib
import re

import pytest
from support import run_python

from framestep import processors
from framestep.recipes import table
from framestep.recipes.recipe import SETTINGS

ROOT = pathlib.Path(__file__).parents[1]
TEXTS = {page: page.read_text(encoding="utf-8") for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
EXAMPLES = {page: re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE) for page, text in TEXTS.items()}


def name_of(page):
    return str(page.relative_to(ROOT))


def links_of(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[page])
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [page for page in TEXTS if EXAMPLES[page]], ids=name_of)
def test_a_pages_examples_run_in_order(page, tmp_path):
    result = run_python("\n".join(EXAMPLES[page]), cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("page", TEXTS, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in links_of(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", TEXTS[target], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_page_and_picture_is_linked():
    linked = {target for page in TEXTS for target, _ in links_of(page) if target != page}
    assert {*TEXTS, *ROOT.glob("docs/images/*")} - linked == {ROOT / "README.md"}


def test_the_table_of_recipes_is_the_generated_one():
    assert table.overview() in TEXTS[ROOT / "docs/recipes.md"]


def test_every_setting_and_stage_is_in_the_reference():
    assert [name for name in SETTINGS if f"`{name}`" not in TEXTS[ROOT / "docs/reference/recipes.md"]] == []
    elsewhere = {"Processor", "kernel_variant", "stream"}
    assert {name for name in processors.__all__ if name not in TEXTS[ROOT / "docs/reference/stages.md"]} <= elsewhere
