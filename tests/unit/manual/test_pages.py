"""The manual's examples are real, its links resolve, and it names the whole interface."""

import re
import shlex
from pathlib import Path

import click
import pytest
import yaml
from markdown_it import MarkdownIt

from extender.cli.main import main
from tests.lab.command_line import run

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def examples():
    for page in PAGES:
        for token in tokens(page):
            if token.type == "fence" and token.info == "console":
                command, _, output = token.content.partition("\n")
                yield pytest.param(command, output, id=f"{page.name}:{token.map[0] + 1}")


def links(page):
    """The file and the anchor of each link or image within the repository."""
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrGet("href") or child.attrGet("src")
            if target and "://" not in target:
                path, _, anchor = target.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    parsed = tokens(page)
    titles = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def commands(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield name, command
        if isinstance(command, click.Group):
            yield from ((f"{name} {inner}", each) for inner, each in commands(command))


def is_named(word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", MANUAL) is not None


@pytest.mark.parametrize(("command", "output"), list(examples()))
def test_a_console_example_shows_the_real_output(monkeypatch, command, output):
    monkeypatch.chdir(ROOT)
    prompt, program, *arguments = shlex.split(command)
    assert (prompt, program) == ("$", "kube-extender")
    assert run(*arguments).output == output


def test_every_prompt_is_in_an_example_that_is_run():
    assert len(re.findall(r"(?m)^\s*\$ ", MANUAL)) == len(list(examples())) > 0


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    assert [link for link in links(page) if not resolves(*link)] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) - {path for path, _ in links(readme)} == set()


def test_pages_that_the_source_and_the_deployment_files_name_exist():
    files = [*ROOT.glob("extender/**/*.py"), *ROOT.glob("config/*"), *ROOT.glob("deploy/**/*.*")]
    pattern = re.compile(r"(docs/[\w-]+\.md)#?([\w-]*)")
    named = {found for file in files for found in pattern.findall(file.read_text())}
    assert named
    assert [(path, anchor) for path, anchor in named if not resolves(ROOT / path, anchor)] == []


@pytest.mark.parametrize(("name", "command"), [pytest.param(*each, id=each[0]) for each in commands(main)])
def test_a_command_and_its_flags_are_named(name, command):
    flags = [each.opts for each in command.params if isinstance(each, click.Option)]
    assert [spellings for spellings in [[name], *flags] if not any(map(is_named, spellings))] == []


def test_the_configuration_page_lists_exactly_the_keys_that_exist():
    keys = set()
    for key, value in yaml.safe_load((ROOT / "config/extender.yaml").read_text()).items():
        keys |= {f"{key}.{inner}" for inner in value} if isinstance(value, dict) else {key}
    first_cells = re.findall(r"(?m)^\|([^|]*)", (ROOT / "docs/configuration.md").read_text())
    assert set(re.findall(r"`(.*?)`", "".join(first_cells))) == keys
