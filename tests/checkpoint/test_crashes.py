import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and file-size limits")
@pytest.mark.parametrize(
    "scenario", ["first_save", "twice_in_a_row", "without_hard_links", "next_step", "full_disk"]
)
def test_a_whole_checkpoint_survives(tmp_path, scenario):
    result = subprocess.run(
        [sys.executable, "-m", "tests.checkpoint.crashes", scenario, tmp_path],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
