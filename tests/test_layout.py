"""Imports have no cycles and follow the package order, and a tutorial loads only what it uses."""

import ast
import sys
from importlib.util import resolve_name

from common.catalogue import TUTORIALS
from common.system import ROOT
from helpers import run_process

import pytest

# Each package or module of common/ may import only earlier ones. See docs/development.md.
TUTORIAL_LAYERS = """errors system runtime run_format tf1 placeholders session demonstrations
    exercises recipe reader arguments options run_context plots parsers datasets data graphs tasks
    loaders runs""".split()
LAYERS = [*TUTORIAL_LAYERS, *"catalogue export tf1_exec verification launcher commands".split()]


def get_module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


MODULE_PATHS = {get_module_name(path): path for path in ROOT.glob("common/*/**/*.py")}
MODULE_PATHS.update({get_module_name(path): path for path in ROOT.glob("common/[a-z]*.py")})


def find_imported_modules(path):
    """Return the modules of common/ that `path` imports, also in functions and for typing."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    modules = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{base}.{alias.name}"
                modules.add(submodule if submodule in MODULE_PATHS else base)
    return modules & MODULE_PATHS.keys()


def get_layers(module_names):
    return {name.split(".")[1] for name in module_names}


def find_cycle(graph):
    """Return a cycle in `graph`, {node: successors}, as a list of nodes; or None."""
    visited = set()

    def visit(node, ancestors):
        if node in ancestors:
            return [*ancestors[ancestors.index(node) :], node]
        if node in visited:
            return None
        visited.add(node)
        cycles = (visit(successor, [*ancestors, node]) for successor in sorted(graph[node]))
        return next(filter(None, cycles), None)

    return next(filter(None, (visit(node, []) for node in graph)), None)


@pytest.fixture(scope="module")
def import_graph():
    return {name: find_imported_modules(path) for name, path in MODULE_PATHS.items()}


def test_find_cycle_ignores_shared_successors():
    assert find_cycle({"a": "bc", "b": "d", "c": "d", "d": ""}) is None
    assert find_cycle({"a": "b", "b": "c", "c": "db", "d": ""}) == ["b", "c", "b"]


def test_modules_form_no_import_cycle(import_graph):
    assert find_cycle(import_graph) is None


def test_layer_order_lists_every_package():
    assert get_layers(MODULE_PATHS) == set(LAYERS)


def test_module_imports_no_later_layer(import_graph):
    for name, imported in import_graph.items():
        later_layers = LAYERS[LAYERS.index(name.split(".")[1]) + 1 :]
        assert not get_layers(imported) & set(later_layers), name


def test_parsers_import_no_options_and_no_models(import_graph):
    for name, imported in import_graph.items():
        if name.startswith("common.parsers"):
            assert get_layers(imported) <= {"errors", "parsers"}, name


@pytest.mark.parametrize("number", TUTORIALS)
def test_tutorial_imports_no_command_layer(number):
    assert get_layers(find_imported_modules(TUTORIALS[number])) <= set(TUTORIAL_LAYERS)


def test_tutorial_without_data_loads_no_parser_or_task(tmp_path):
    program = (
        "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__');"
        "print(*sys.modules)"
    )
    result = run_process(sys.executable, "-c", program, TUTORIALS["05"], cwd=tmp_path)
    loaded = result.stdout.splitlines()[-1].split()
    layers = get_layers(name for name in loaded if name.startswith("common."))
    assert "runs" in layers
    unused_layers = {"parsers", "datasets", "data", "graphs", "tasks", "plots", "reader", "recipe"}
    assert layers <= set(TUTORIAL_LAYERS) - unused_layers


def test_launcher_imports_only_standard_library():
    program = "import common.commands.main, common.launcher.environments"
    run_process(sys.executable, "-S", "-c", program, cwd=ROOT)
