"""Records what TensorFlow 1.15.5 makes of the cases.

Run it from the project's root with that version's Python: `python -m tests.data.oracle.record`.
"""

import gzip
import json
import tempfile
from pathlib import Path

from tests.data.oracle.cases import CASES, observed, write_files

PATH = Path(__file__).with_name("recorded.json.gz")


def record():
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        write_files(tf, folder)
        recorded = {case: observed(tf, case, folder) for case in CASES}
    with gzip.GzipFile(PATH, "wb", mtime=0) as file:
        file.write(json.dumps(recorded, separators=(",", ":")).encode())


if __name__ == "__main__":
    record()
