"""MkDocs hooks. They bring the files outside docs/ into the site, so that one link works there and in the checkout."""

import dataclasses
import importlib
import inspect
import pathlib
import posixpath
import re

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = pathlib.Path(__file__).parents[1]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
SUBMODULES = ("processors", "environments", "recipes", "recordings", "golden", "agents", "flags")
MODULES = ["framestep", *(f"framestep.{name}" for name in SUBMODULES)]
UNLISTED = {"framestep.agents": ["dqn.agent.DQNAgent"]}  # Public, but kept out of `__all__` since it imports torch.
# The page that shows each path of the checkout outside docs/.
PAGES = {
    **{path.name: "index.md" if path.name == "README.md" else path.name for path in ROOT.glob("*.md")},
    **{f"examples/{path.name}": f"examples/{path.stem}.md" for path in EXAMPLES},
    **{f"agents/data/{path.name}": f"data/{path.name}" for path in ROOT.glob("agents/data/*.csv")},
    "examples": "examples/index.md",
}
# A link to a package's source leads to its page of the reference.
API_PAGES = {
    "__init__.py": "reference/framestep.md",
    "flags.py": "reference/framestep.flags.md",
    **{f"{name}/__init__.py": f"reference/framestep.{name}.md" for name in SUBMODULES},
}


def on_config(config: MkDocsConfig) -> None:
    """The navigation follows the tables of pages in the README and in the reference."""
    *manual, (title, index) = _listed_in("README.md").items()
    reference = [{"Overview": index}, *({name: page} for name, page in _listed_in(f"docs/{index}").items())]
    config.nav = [
        {"Home": "index.md"},
        *({name: page} for name, page in manual),
        {title: [*reference, *({module: f"reference/{module}.md"} for module in MODULES)]},
        {"Examples": [{"Overview": PAGES["examples"]}, *(f"examples/{path.stem}.md" for path in EXAMPLES)]},
        *(page for page in PAGES.values() if "/" not in page and page != "index.md"),
    ]


def _listed_in(path: str) -> dict[str, str]:
    rows = re.findall(r"^\| \[(.+?)\]\(([^)#]+\.md)\)", _read(path), re.MULTILINE)
    return {title: _page_of(posixpath.join(posixpath.dirname(path), link)) for title, link in rows}


def on_files(files: Files, config: MkDocsConfig) -> None:
    texts = {page: _text_of(path) for path, page in PAGES.items()}
    texts |= {f"reference/{module}.md": _reference(module) for module in MODULES}
    for page, text in texts.items():
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Turns each link to a path of the checkout into a link to its page. MkDocs then reports those that fail."""
    here = page.file.src_uri
    source = next((path for path, name in PAGES.items() if name == here), f"docs/{here}")

    def relink(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        return posixpath.relpath(_page_of(target), posixpath.dirname(here) or ".")

    return re.sub(r"(?<=\]\()[\w./-]+(?=[)#])", relink, markdown) if not source.endswith(".py") else markdown


def _page_of(path: str) -> str:
    return (PAGES | API_PAGES).get(path, path.removeprefix("docs/"))


def _read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def _text_of(path: str) -> str:
    if path == "examples":
        summaries = {file.name: _read(f"examples/{file.name}").splitlines()[0].strip('"') for file in EXAMPLES}
        rows = (f"| [{name}](examples/{name}) | {summary} |" for name, summary in summaries.items())
        return "\n".join(["# Examples\n", "| Program | What it does |", "| --- | --- |", *rows])
    return f"# {posixpath.basename(path)}\n\n```python\n{_read(path)}```" if path.endswith(".py") else _read(path)


def _reference(name: str) -> str:
    module = importlib.import_module(name)
    exports = [*module.__all__, *UNLISTED.get(name, ())]
    entries = (_entry(f"{name}.{export}", vars(module).get(export)) for export in exports)
    return "\n\n".join([f"# {name}", module.__doc__ or "", *entries])


def _entry(path: str, export: object) -> str:
    """A dataclass whose fields are described by the help of their flags gets a table in place of its signature."""
    if inspect.isfunction(export) and export.__module__ == path:  # A module has the function's name.
        path += f".{export.__name__}"
    fields = dataclasses.fields(export) if dataclasses.is_dataclass(export) else ()
    rows = [
        f"| `{each.name}` | `{each.default!r}` | {each.metadata['help']} |"
        for each in fields
        if "help" in each.metadata
    ]
    if not rows:
        return f"::: {path}"
    table = "\n".join(["| Field | Default | Meaning |", "| --- | --- | --- |", *rows])
    return f"::: {path}\n    options: {{show_signature: false, separate_signature: false}}\n\n{table}"
