"""Time `Model.fit` on Dask workers, and work out how far it scales.

    python benchmarks/fitting.py speed     one one-thread worker against two; needs two idle cores
    python benchmarks/fitting.py scaling   CPU time and bytes for a step, and what follows from them
    python benchmarks/fitting.py memory    the driver's peak memory for ten times the pictures

The nets have random weights and the pictures are noise, so nothing is downloaded.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import slimlite as slim
from slimlite.parallel.connecting import connected

CASES = {
    "ResNet-18, head": ("resnet18", "head"),
    "ResNet-18, all": ("resnet18", "all"),
    "ResNet-50, head": ("resnet50", "head"),
    "ResNet-50, all": ("resnet50", "all"),
}
BATCH, WARM_UP = 32, 2


def pictures(root, count, size=(375, 500)):
    """A folder of ten classes, whose files are links to one JPEG."""
    coarse = np.random.default_rng(0).integers(0, 256, (size[0] // 8, size[1] // 8, 3), "uint8")
    Image.fromarray(coarse).resize(size[::-1]).save(Path(root, ".original.jpg"))
    for n in range(count):
        Path(root, str(n % 10)).mkdir(exist_ok=True)
        os.link(Path(root, ".original.jpg"), Path(root, str(n % 10), f"{n}.jpg"))
    return slim.data.ImageFolder(root)


def measure(folder, case, workers, steps, probe, side=224):
    """The median change in `probe(client)` from one step to the next."""
    name, scopes = CASES[case]
    readings = []
    with connected(workers, None) as client:

        def schedule(done):  # It is called once in each step.
            readings.append(probe(client))
            if len(readings) > WARM_UP + steps:
                raise KeyboardInterrupt
            return 0.01

        model = slim.Model(slim.nets.get_net(name), preprocessing=slim.data.Preprocessing(side))
        options = {"trainable_scopes": scopes, "schedule": schedule, "held_out": 0}
        try:
            model.fit(folder, epochs=100, batch_size=BATCH, scheduler=client, **options)
        except KeyboardInterrupt:
            if len(readings) <= WARM_UP + steps:
                raise
    return np.median(np.diff(readings[WARM_UP:], axis=0), axis=0)


def speed(folder, options):
    print("| Trained | One worker, s a step | Two workers | Speed-up |\n|---|--:|--:|--:|")
    for case in options.cases or list(CASES)[:2]:
        times = [
            measure(folder, case, workers, options.steps, lambda _: time.perf_counter())
            for workers in (1, 2) * 3
        ]
        one, two = min(times[::2]), min(times[1::2])
        print(f"| {case} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)


def costs(client):
    """The CPU seconds of the workers, of the optimizer's thread and of Dask's; and bytes sent."""
    workers, own = sum(client.run(time.process_time).values()), time.thread_time()
    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    return workers, own, time.process_time() - own, sent


def scaling(folder, options):
    """With a batch each, a step of N workers takes compute + update + N * (handling + wire)."""
    print("| Trained | Compute, s | Update, s | Handling, s | MB | N, 1 Gbit/s | N, 10 Gbit/s |")
    print(f"|---|{'--:|' * 6}")
    few = folder.take(range(0, len(folder), BATCH))
    for case in options.cases or CASES:
        compute = measure(folder, case, 1, options.steps, costs)[0]
        # Tiny inputs send the same bytes, and leave out what Dask spends while it merely waits.
        _, update, handling, size = measure(few, case, 1, 10, costs, 32)
        cells = [f"{compute:.2f}", f"{update:.3f}", f"{handling:.3f}", f"{size / 1e6:.3g}"]
        for link in (1e9, 1e10):  # The most workers that are half as efficient as one.
            cells.append(str(int((compute + update) / (handling + size * 8 / link)) + 2))
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


def small_net(images, num_classes):
    features = slim.conv2d(images, 16, 3, stride=4)
    return slim.linear(slim.math.reduce_mean(features, [1, 2]), num_classes)


def peak_memory(count):
    with tempfile.TemporaryDirectory() as root:
        slim.Model(small_net).fit(pictures(root, count, (128, 128)), epochs=1, workers=2)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory():
    print("| Pictures | As float32, MiB | The driver's peak memory, MiB |\n|--:|--:|--:|")
    for count in (1000, 10_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peak = fresh.submit(peak_memory, count).result()
        print(f"| {count:,} | {count * 128 * 128 * 12 / 2**20:,.0f} | {peak:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["speed", "scaling", "memory"])
    parser.add_argument("--case", action="append", dest="cases", choices=list(CASES))
    parser.add_argument("--steps", type=int, default=6, help="how many to time")
    options = parser.parse_args()
    os.environ["SLIMLITE_THREADS"] = "1"  # The workers inherit it.
    if options.what == "memory":
        return memory()
    with tempfile.TemporaryDirectory() as root:
        {"speed": speed, "scaling": scaling}[options.what](pictures(root, 10 * BATCH), options)


if __name__ == "__main__":
    main()
