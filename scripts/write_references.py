"""Writes the parameter files and the docs' tables of settings from the settings' declarations."""

import importlib
import json
import re
import textwrap
from pathlib import Path

from vine_seg_ros.core.settings import Settings
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.nodes.labeller.settings import LabellerSettings
from vine_seg_ros.nodes.trunk_segmenter.settings import NodeSettings, PositionSettings
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings

ROOT = Path(__file__).parents[1]
NODES = {
    "trunk_segmenter": (NodeSettings, PositionSettings, DetectionSettings, ModelSettings),
    "labeller": (LabellerSettings, WeightSettings, LabelSettings, TeachSettings),
}
for module in ROOT.glob("vine_seg_ros/**/settings.py"):
    importlib.import_module(".".join(module.relative_to(ROOT).with_suffix("").parts))
GROUPS = {
    group.__name__: group
    for parent in Settings.__subclasses__()
    for group in (parent, *parent.__subclasses__())
}
TABLE = re.compile(r"(<!-- (flags|parameters): ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def parameter_file(node):
    lines = [
        '# Every parameter at its default. [""] is an empty list.',
        f"/**/{node}:",
        "  ros__parameters:",
    ]
    for each in (declared for group in NODES[node] for declared in group.declared()):
        notes = [
            each.help,
            f"({each.allowed})" * bool(each.allowed),
            "Fixed at start." * each.fixed,
        ]
        lines += textwrap.wrap(
            " ".join(filter(None, notes)), 100, initial_indent="    # ", subsequent_indent="    # "
        )
        lines += [
            f"    {each.name}: {json.dumps([''] if each.default == () else each.default)}",
            "",
        ]
    return "\n".join(lines)


def table(match):
    start, kind, groups, end = match.groups()
    rows = [f"| {kind[:-1]} | default | allowed | meaning |", "| --- | --- | --- | --- |"]
    for each in (declared for group in groups.split() for declared in GROUPS[group].declared()):
        name = "--" + each.name.replace("_", "-") if kind == "flags" else each.name
        default = "" if each.default in ("", ()) else f"`{json.dumps(each.default).strip(chr(34))}`"
        rows.append(
            f"| `{name}` | {default} | {each.allowed} | "
            f"{each.help}{' Fixed at start.' * (each.fixed and kind == 'parameters')} |"
        )
    return start + "\n".join(rows) + "\n" + end


def references():
    """Each file's path and the text that it should have."""
    pages = {path: TABLE.sub(table, path.read_text()) for path in (ROOT / "docs").glob("*.md")}
    return {ROOT / "config" / f"{node}.yaml": parameter_file(node) for node in NODES} | pages


if __name__ == "__main__":
    for path, text in references().items():
        path.write_text(text)
