"""The README's example, and the direction of imports."""

import ast
import inspect
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import kinlearn

# Each may import from those before it.
LAYERS = [
    *(
        "_names",
        "exceptions",
        "_utils",
        "_reports",
        "_pairs",
        "_solvers",
        "_scoring",
        "base",
        "_networks",
    ),
    *("_faces", "datasets"),
    *("features", "preprocessing", "model_selection", "_classifiers", "_tasks", "evaluation"),
    *("_models", "_cli"),
]


def test_imports_point_down():
    root, edges = Path(kinlearn.__file__).parent, set()
    for file in root.rglob("*.py"):
        parts = file.relative_to(root.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                target = resolve_name("." * node.level + node.module, ".".join(parts[:-1]))
                edges.add((parts[1], target.split(".")[1]))
    edges -= {("__main__", "_cli"), ("__init__", "_utils")}
    assert len(edges) > len(LAYERS)
    assert [edge for edge in edges if LAYERS.index(edge[0]) < LAYERS.index(edge[1])] == []


def test_the_readmes_example_runs(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example, {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.65


def test_the_package_can_be_explored_without_torch():
    code = "import sys; sys.modules['skorch'] = None; from kinlearn import *; help('kinlearn')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "load_pretrained" in done.stdout, done.stderr


def test_every_public_function_and_method_shows_its_signature():
    modules = [kinlearn, *(m for _, m in inspect.getmembers(kinlearn, inspect.ismodule))]
    public = [getattr(module, name) for module in modules for name in module.__all__]
    methods = [m for c in filter(inspect.isclass, public) for _, m in inspect.getmembers(c)]
    routines = filter(inspect.isroutine, public + methods)
    ours = [f for f in routines if "kinlearn" in str(getattr(f, "__module__", ""))]
    assert len([inspect.signature(function) for function in ours]) > 100
