"""Names that old programs take from NumPy and SciPy, and that current versions lack."""

from __future__ import annotations

from slimlite.compat.importer.old_names import OLD_NAMES

__all__ = ["LIBRARIES", "dropped_name", "is_restored", "replacement"]

LIBRARIES = ("numpy", "scipy")

_READ = "np.array(PIL.Image.open(path))"
_REPLACEMENTS = {
    "scipy.misc.imread": _READ,
    "scipy.ndimage.imread": _READ,
    "scipy.misc.imsave": "PIL.Image.fromarray(array).save(path), on uint8",
    "scipy.misc.imresize": "np.array(PIL.Image.fromarray(array).resize((width, height)))",
    "scipy.misc.imrotate": "scipy.ndimage.rotate(array, angle, reshape=False)",
    "scipy.misc.imfilter": "PIL.Image.fromarray(array).filter",
    "scipy.misc.imshow": "matplotlib.pyplot.imshow",
    "scipy.misc.toimage": "PIL.Image.fromarray, on uint8",
    "scipy.misc.fromimage": "np.array(image)",
    "scipy.misc.bytescale": "np.uint8((x - x.min()) / np.ptp(x) * 255 + 0.5)",
    **{f"scipy.misc.{x}": f"scipy.special.{x}" for x in ("comb", "factorial", "logsumexp")},
    **{f"scipy.misc.{x}": f"scipy.datasets.{x}" for x in ("ascent", "face")},
    **{f"scipy.{x}": f"np.{x}" for x in ("array", "dot", "exp", "interp", "ones", "zeros")},
    **{f"scipy.signal.{x}": f"scipy.signal.windows.{x}" for x in ("gaussian", "hamming", "hann")},
    "scipy.integrate.cumtrapz": "scipy.integrate.cumulative_trapezoid",
    "scipy.integrate.simps": "scipy.integrate.simpson",
    "scipy.integrate.trapz": "scipy.integrate.trapezoid",
    "scipy.interpolate.interp2d": "scipy.interpolate.RectBivariateSpline",
    "numpy.bool8": "np.bool_",
    "numpy.cast": "np.asarray(x, dtype)",
    "numpy.complex_": "np.complex128",
    "numpy.in1d": "np.isin",
    "numpy.Infinity": "np.inf",
    "numpy.issubsctype": "np.issubdtype",
    "numpy.msort": "np.sort(x, axis=0)",
    "numpy.rank": "np.ndim",
    "numpy.sometrue": "np.any",
    "numpy.trapz": "np.trapezoid",
    "numpy.warnings": "the warnings module",
}
_RESTORED = {
    f"{module.__name__}.{name}"
    for module, names in OLD_NAMES.items()
    for name in names
    if module.__name__.startswith("numpy") and name != "bool"  # NumPy 2 has that one again.
}


def dropped_name(path: str) -> str | None:
    """The start of a dotted name that no longer exists, if there is one.

    >>> dropped_name("scipy.misc.imread"), dropped_name("numpy.float.x"), dropped_name("numpy.sum")
    ('scipy.misc.imread', 'numpy.float', None)
    """
    starts = (".".join(path.split(".")[:count]) for count in (2, 3))
    return next((each for each in starts if each in _REPLACEMENTS or each in _RESTORED), None)


def is_restored(name: str) -> bool:
    """Whether `slimlite run` puts the name back."""
    return name in _RESTORED


def replacement(name: str) -> str:
    """A sentence on what to write instead."""
    return f"Current versions lack {name}. Use {_REPLACEMENTS[name]}."
