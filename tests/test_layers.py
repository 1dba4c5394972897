"""Which modules may import which."""

import ast
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["confmesh_ns"] * (parts[0] == "method_configs") + list(parts)).removesuffix(".__init__")


FILES = {module_name(path): path for top in ("confmesh_ns", "method_configs") for path in (ROOT / top).rglob("*.py")}


def imports(node):
    """Those that run, even if only inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = "confmesh_ns.method_configs." * node.level + node.module
        yield from (f"{base}.{alias.name}" if f"{base}.{alias.name}" in FILES else base for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


GRAPH = {name: set(imports(ast.parse(path.read_bytes()))) for name, path in FILES.items()}


def test_no_modules_import_each_other_in_a_circle():
    order = list(TopologicalSorter(GRAPH).static_order())
    assert order.index("confmesh_ns.studio.model") < order.index("confmesh_ns.studio.config")


def test_only_the_studio_and_the_methods_know_nerfstudio():
    users = {name for name, used in GRAPH.items() if any(other.startswith("nerfstudio") for other in used)}
    assert {name.split(".")[1] for name in users} == {"studio", "method_configs"}


def test_only_commands_read_the_command_line_or_exit():
    users = {name for name, path in FILES.items() if any(w in path.read_text() for w in ("sys.argv", "SystemExit"))}
    assert users == {"confmesh_ns.cli", "confmesh_ns.patches.nerfstudio_commands"}


def test_every_package_is_shipped():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(shipped) == {name for name, path in FILES.items() if path.name == "__init__.py"}
