"""Runs the manual. A block that opens with a file's name in a comment is saved, and commands and Python are run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search("```(sh|python)", page.read_text())
]
# .ci/run and .ci/installs run these themselves.
BUILDS = ("cargo ", "pip ")


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_snippets_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = ""
    for language, block in re.findall(r"^```(\S+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if named := re.match(r"(?:#|/\*) (\w+\.\w+)\s", block):
            (tmp_path / named[1]).write_text(block)
        elif language == "python":
            script += block
        elif language == "sh":
            lines = "\n".join(line for line in block.splitlines() if not line.startswith(BUILDS))
            ended = run(["bash", "-eo", "pipefail", "-c", lines], tmp_path)
            assert ended.returncode == 0, lines + ended.stderr
    (tmp_path / "snippets.py").write_text(script)
    ended = run([sys.executable, "snippets.py"], tmp_path)
    assert ended.returncode == 0, ended.stderr


def test_the_notebook_example_ends_in_c(tmp_path):
    assert "network_test.c" in run([sys.executable, ROOT / "examples/levitator.py"], tmp_path).stdout


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                    f"{page.name}: {heading}"
                )
