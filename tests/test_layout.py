"""The README's example, and the direction of imports."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import kinlearn

# Each may import from those before it.
LAYERS = [
    *("_names", "_utils", "_pairs", "_solvers", "_networks", "_faces", "datasets", "features"),
    *(
        "preprocessing",
        "model_selection",
        "_classifiers",
        "_tasks",
        "evaluation",
        "_models",
        "_cli",
    ),
]


def test_imports_point_down():
    root, edges = Path(kinlearn.__file__).parent, set()
    for file in root.rglob("*.py"):
        parts = file.relative_to(root.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                target = resolve_name("." * node.level + node.module, ".".join(parts[:-1]))
                edges.add((parts[1], target.split(".")[1]))
    edges.remove(("__main__", "_cli"))
    assert len(edges) > len(LAYERS)
    assert [edge for edge in edges if LAYERS.index(edge[0]) < LAYERS.index(edge[1])] == []


def test_the_readmes_example_runs(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example, {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.65
