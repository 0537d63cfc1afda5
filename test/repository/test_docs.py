import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tables_of_settings_are_current():
    references = runpy.run_path(ROOT / "scripts" / "write_references.py")["references"]()
    stale = [path.name for path, text in references.items() if path.read_text() != text]
    assert not stale, "run: python scripts/write_references.py"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", ROOT / "models" / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_paths_in_the_architecture_exist():
    for path in re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs" / "architecture.md").read_text()):
        assert (ROOT / path).exists() or (ROOT / "vine_seg_ros" / path).exists(), path
