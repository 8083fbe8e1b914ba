"""The store gives back what an array would."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from framestep._internal.picture_store import PictureStore


def filled(pictures, **options):
    store = PictureStore(pictures.shape[1:], pictures.dtype, **options)
    for picture in pictures:
        store.append(picture)
    return store


@pytest.mark.parametrize(("shape", "dtype", "block"), [((5, 3), "u1", 8), ((2, 4, 3), "f4", 3), ((), "i8", 1)])
def test_it_equals_an_array_under_random_writes_and_pickling(shape, dtype, block):
    rng = np.random.default_rng(0)
    array = rng.integers(256, size=(29, *shape)).astype(dtype)
    store = filled(array, block=block)
    for index in rng.integers(29, size=40):
        array[index] = rng.integers(256, size=shape)
        store[index] = array[index]
        if index % 3 == 0:
            store.pack()
        store = pickle.loads(pickle.dumps(store))
        for indices in (index, range(29), rng.integers(29, size=(4, 3)), range(0)):
            np.testing.assert_array_equal(store[indices], array[indices], strict=True)
    assert len(store) == 29


def test_threads_read_at_once():
    array = np.random.default_rng(0).integers(4, size=(64, 84, 84), dtype=np.uint8)
    store = filled(array)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: np.array_equal(store[range(64)], array), range(16)))


def test_a_packed_block_holds_no_spare_memory():
    array = np.ones((800, 84, 84), np.uint8)
    filled(array[:9])
    tracemalloc.start()
    store = filled(array)
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert store.nbytes <= used < array.nbytes / 20


def test_misuse_is_refused():
    store = filled(np.zeros((3, 2, 2), np.uint8))
    for index in (-1, 3):
        with pytest.raises(IndexError, match=f"no picture {index}"):
            store[[0, index]]
    with pytest.raises(IndexError, match="picture 4"):
        store[4] = store[0]
    with pytest.raises(ValueError, match="float64"):
        store.append(np.zeros((2, 2)))
