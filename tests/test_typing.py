"""A user's program checks cleanly, though scopes give some arguments, and a slip is caught."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """\
import slimlite as slim

@slim.add_arg_scope
def block(x: slim.Tensor, depth: int = slim.REQUIRED) -> slim.Tensor:
    return slim.conv2d(x, depth, 3)

images = slim.placeholder("float32", [None, 8, 8, 3])
with slim.arg_scope([slim.conv2d, slim.max_pool2d, slim.separable_conv2d], kernel_size=3):
    with slim.arg_scope([slim.conv2d, slim.fully_connected], num_outputs=4):
        with slim.arg_scope([block], depth=2), slim.capture() as outputs:
            with slim.override({"Conv": lambda x: x * 2}):
                net = slim.max_pool2d(block(slim.conv2d(images)))
            logits = slim.fully_connected(slim.flatten(slim.separable_conv2d(net, 2)))
print(slim.saliency(logits[:, 0], outputs, method="guided")["Conv"].max())
print([each.remedy for each in slim.audit(logits, steps=5)], slim.draw(logits, depth=1).svg)
slim.conv2d(images, kernel_sise=3)
block(images, dept=3)
"""


@pytest.mark.parametrize(
    "command",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=lambda x: x[0],
)
def test_only_the_misspelt_keywords_are_errors(command, tmp_path):
    if importlib.util.find_spec(command[0]) is None:
        pytest.skip("needs the lint extra")
    (tmp_path / "program.py").write_text(PROGRAM)
    root = Path(__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-m", *command, tmp_path / "program.py"],
        cwd=root,
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},
        capture_output=True,
        text=True,
    )
    assert re.findall(r"program\.py:(\d+).*error", done.stdout) == ["16", "17"], done.stdout
