"""The fast ways with many levels agree with plain Python."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dlr.features.values import levels
from dlr.features.vocabulary import Labels, sorting

# Enough to leave the ways for few levels, with ties in the first eight bytes and past them.
FILLER = [f"{prefix}{n}" for prefix in ("", "aaaaaaa", "a" * 20) for n in range(2000)]
TEXTS = st.lists(st.text("a\0é1", max_size=10), unique=True)


@given(TEXTS)
def test_labels_sort_by_their_bytes(texts):
    labels = pa.array(["cut off", *dict.fromkeys(texts + FILLER)])[1:]
    assert labels.take(sorting(labels)).to_pylist() == sorted(labels.to_pylist(), key=str.encode)


@given(TEXTS, TEXTS)
def test_a_large_vocabulary_finds_what_a_dict_finds(known, others):
    places = {text: place for place, text in enumerate(dict.fromkeys(FILLER + known))}
    keys = others + known + FILLER[::7]
    found = Labels(pa.array(places)).find(pa.array(keys))
    assert found.tolist() == [places.get(key, -1) for key in keys]


@pytest.mark.parametrize(
    ("dtype", "low", "span"),
    [("i1", -128, 2), ("i1", -128, 256), ("i8", -5, 64), ("i8", 0, 65), ("u8", 2**64 - 9, 9)],
)
def test_each_whole_number_has_its_own_label(dtype, low, span):
    values = [low + n * 7 % span for n in range(5000)]
    codes, labels = levels(pa.array(np.array(values, dtype)))
    assert labels.take(codes).to_pylist() == list(map(str, values))


def test_only_the_used_part_of_a_large_dictionary_is_kept():
    indices = [None, *range(0, len(FILLER), 3), 3]
    codes, labels = levels(pa.DictionaryArray.from_arrays(pa.array(indices, "int16"), FILLER))
    assert labels.take(codes).to_pylist() == ["(missing)", *FILLER[::3], FILLER[3]]
    assert len(labels) == len(indices) - 1
