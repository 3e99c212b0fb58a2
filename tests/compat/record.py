"""Record what TensorFlow 1.15.5 does. Run it with a Python that has that version."""

import json
from pathlib import Path

MODULES = [
    "app",
    "bitwise",
    "compat",
    "config",
    "config.experimental",
    "contrib.framework",
    "contrib.opt",
    "contrib.training",
    "errors",
    "flags",
    "gfile",
    "initializers",
    "io",
    "io.gfile",
    "layers",
    "logging",
    "losses",
    "metrics",
    "profiler",
    "random",
    "resource_loader",
    "summary",
    "test",
    "train",
]


def names(tf, path):
    module = tf
    for name in path.split("."):
        module = getattr(module, name)
    return " ".join(name for name in dir(module) if not name.startswith("_"))


def write(name, table):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
    Path(__file__).with_name(name).write_text(f"{{\n{lines}\n}}\n")


def main():
    import tensorflow as tf
    from idioms import IDIOMS
    from programs import PROGRAMS, observe

    programs = {**PROGRAMS, **IDIOMS}
    write("programs.json", {name: observe(tf, build) for name, build in programs.items()})
    write("names.json", {path: names(tf, path) for path in MODULES})


if __name__ == "__main__":
    main()
