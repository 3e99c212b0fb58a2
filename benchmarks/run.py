"""Time slimlite beside other engines, on the same networks and weights.

Engines take turns, each in its own process, and the best time counts. Outputs must agree. A peer
is named by a Python that has it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from networks import WORKLOADS, photographs, write_files
from trunks import TRUNKS

INFERENCE = [*WORKLOADS, "cold"]
EVERYTHING = [*WORKLOADS, *TRUNKS, "cold"]
# What each engine does. A peer runs slimlite's own frozen graph or ONNX export.
OURS = {"slimlite": EVERYTHING, "slimlite-frozen": INFERENCE, "slimlite-numpy": EVERYTHING}
PEERS = {
    "onnxruntime": INFERENCE,
    "openvino": INFERENCE,
    "pytorch": list(TRUNKS),
    "tensorflow": EVERYTHING,
    "tensorflow1": EVERYTHING,
}


def call(engine, python, folder, workloads):
    settings = {"SLIMLITE_NATIVE": "0"} if engine == "slimlite-numpy" else {}
    command = [python, str(Path(__file__).with_name("engines.py")), engine, folder, *workloads]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{engine} failed:\n{done.stderr[-1500:]}")
    return json.loads(done.stdout.splitlines()[-1])


def one_round(engine, python, folder, workloads, outputs):
    """Yield `(row, figure)` pairs, after checking results against the first engine's."""
    workloads = [each for each in workloads if each in (OURS | PEERS)[engine]]
    for name, result in call(engine, python, folder, [w for w in workloads if w != "cold"]).items():
        expected = outputs.setdefault(name, result["output"])
        if not np.allclose(result["output"], expected, 0, 2e-3 * np.abs(expected).max()):
            sys.exit(f"{engine} computes another result on {name}")
        yield f"{name} (ms)", result["ms"]
    if "cold" in workloads:
        start = time.perf_counter()
        megabytes = call(engine, python, folder, ["cold"])
        yield "cold start (s)", time.perf_counter() - start
        yield "peak memory (MB)", megabytes


def print_table(best, engines):
    """Print Markdown. The ratio is slimlite's figure over the best peer's."""
    print("| | " + " | ".join(engines) + " | ratio |\n|---|" + "--:|" * (len(engines) + 1))
    for row, figures in best.items():
        cells = [f"{float(f'{figures[e]:.3g}'):g}" if e in figures else "" for e in engines]
        peers = [figures[engine] for engine in PEERS if engine in figures]
        ratio = f"{figures['slimlite'] / min(peers):.2f}" if peers else ""
        print(f"| {row} | {' | '.join(cells)} | {ratio} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=EVERYTHING, help=", ".join(EVERYTHING))
    parser.add_argument("--rounds", type=int, default=3)
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(EVERYTHING):
        parser.error(f"there is no workload named {unknown.pop()}")

    pythons = dict.fromkeys(OURS, sys.executable)
    pythons |= {peer: getattr(options, peer) for peer in PEERS if getattr(options, peer)}
    best, outputs = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for name in {"resnet50" if each == "cold" else each for each in options.workloads}:
            if name in TRUNKS:
                np.savez(Path(folder, name), photographs(TRUNKS[name][1]))
            else:
                write_files(name, Path(folder, name))
        for engine, python in [*pythons.items()] * options.rounds:
            for row, figure in one_round(engine, python, folder, options.workloads, outputs):
                figures = best.setdefault(row, {})
                figures[engine] = min(figure, figures.get(engine, figure))
    print_table(best, list(pythons))


if __name__ == "__main__":
    main()
