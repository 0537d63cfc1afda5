"""The rules of the source's layout that import-linter does not check."""

import ast
import importlib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = sorted(ROOT.glob("vine_seg_ros/**/*.py"))


def imports_across_packages():
    """For each import, the packages that it enters from outside, with the module that it takes."""
    for path in SOURCES:
        own = path.relative_to(ROOT).parent.parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("vine_seg_ros."):
                for name in node.names:
                    parts = (*node.module.split("."), name.name)
                    for depth in range(2, len(parts)):
                        if parts[:depth] != own[:depth] and ROOT.joinpath(*parts[:depth]).is_dir():
                            yield ".".join(parts[:depth]), parts[depth]


def test_a_package_lists_the_modules_that_others_use():
    used = {}
    for package, module in imports_across_packages():
        used.setdefault(package, set()).add(module)
    assert {name: set(importlib.import_module(name).__all__) for name in used} == used


def test_no_folder_has_more_than_twelve_modules():
    for folder in {path.parent for path in SOURCES}:
        assert len(list(folder.glob("[!_]*.py"))) <= 12, folder
