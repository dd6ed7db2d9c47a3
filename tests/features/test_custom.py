from functools import partial

import numpy as np
import pytest

from lookalike.base.errors import InputError
from lookalike.features import get_feature, restore_feature

RED = np.full((30, 40, 3), (255, 0, 0), np.uint8)


def test_a_function_is_found_by_name_but_never_from_settings(tmp_path, monkeypatch):
    (tmp_path / "my_cues.py").write_text("def mean(pixels):\n    return pixels.mean(axis=(0, 1))\n")
    monkeypatch.chdir(tmp_path)
    feature = get_feature("my_cues:mean")
    assert feature.describe(RED).tolist() == [255, 0, 0]
    with pytest.raises(InputError, match="--features my_cues:mean"):
        restore_feature(feature.settings)
    with pytest.raises(InputError, match="cannot import"):
        get_feature("my_cues:median")


def test_other_code_or_parameters_give_another_key():
    def channel(index):
        return lambda pixels: pixels[0, :, index]

    class Model:
        def __init__(self, index):
            self.index = index

        def __call__(self, pixels):
            return pixels[0, :, self.index]

    functions = [channel(0), channel(1), lambda p: p.min(), lambda p: p.max(), Model(0), Model(1)]
    functions += [partial(np.mean, axis=0), partial(np.mean, axis=1)]
    assert len({get_feature(function).key for function in functions}) == len(functions)
    assert get_feature(channel(0)).key == get_feature(channel(0)).key


@pytest.mark.parametrize("result", [[np.nan], [], None, "words", {}])
def test_a_result_that_is_no_vector_is_refused(result):
    with pytest.raises(InputError, match="must give"):
        get_feature(lambda pixels: result).describe(RED)


def test_vectors_must_keep_one_length():
    feature = get_feature(lambda pixels: pixels[0])
    feature.describe(RED)
    with pytest.raises(InputError, match="same count"):
        feature.describe(RED[:, :5])
