"""The hooks of MkDocs. They add the README as the home page, and the generated reference."""

import tempfile
import tomllib
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from reference import Entry, sections

ROOT = Path(__file__).parents[2]
_linked = tempfile.TemporaryDirectory()
_sections: dict[str, list[Entry]] = sections()


@event_priority(100)  # before mkdocstrings reads its paths
def on_config(config: MkDocsConfig) -> None:
    """Link the folders under their import names, since mkdocstrings reads files, not imports."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for name, folder in project["tool"]["setuptools"]["package-dir"].items():
        Path(_linked.name, name).unlink(missing_ok=True)
        Path(_linked.name, name).symlink_to(ROOT / folder, target_is_directory=True)
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_linked.name]
    config.nav[-1]["Reference"] += [
        {title: [{entry.name: entry.path} for entry in entries]}
        for title, entries in _sections.items()
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))
    for entries in _sections.values():
        for entry in entries:
            files.append(File.generated(config, entry.path, content=entry.markdown))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri == "reference.md":
        for title, entries in _sections.items():
            markdown += f"\n## {title}\n\n| name | summary |\n|---|---|\n"
            markdown += "".join(f"| [`{x.name}`]({x.path}) | {x.summary} |\n" for x in entries)
    return markdown.replace("../README.md", "index.md")
