"""Old programs give the names and numbers recorded from TensorFlow."""

import json
from pathlib import Path

import numpy as np
import pytest

from slimlite.compat import v1 as tf
from tests.compat.idioms import IDIOMS
from tests.compat.programs import PROGRAMS, observe

EVERY = {**PROGRAMS, **IDIOMS}
RECORDED = json.loads(Path(__file__).with_name("programs.json").read_text())


@pytest.mark.parametrize("name", EVERY)
def test_program_matches_tensorflow(name, installed):
    found, expected = observe(tf, EVERY[name]), dict(RECORDED[name])
    np.testing.assert_allclose(found.pop("values"), expected.pop("values"), rtol=1e-4, atol=1e-4)
    assert found == expected
