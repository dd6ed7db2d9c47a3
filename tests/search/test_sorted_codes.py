import numpy as np
import pytest

from lookalike.search import HammingIndex, SortedCodesIndex
from tests import naive


@pytest.mark.parametrize("bits", [7, 65, 213])
def test_it_ranks_exactly_the_codes_beside_the_query_in_each_order(bits, tmp_path):
    unpacked = np.random.default_rng(0).random((1207, bits)) < 0.5
    codes, queries = np.split(np.packbits(unpacked, axis=1), [1200])
    SortedCodesIndex(bits, epsilon=2).add(codes).save(tmp_path / "saved")
    index = SortedCodesIndex.open(tmp_path / "saved")
    found, table = index.search(queries, k=2), naive.hamming(queries, codes)
    for query in range(7):
        met = set()
        for leading in index._parts()[0].structure.contents()["leading"]:
            keys = [row.tobytes() for row in unpacked[:, leading]]
            order = sorted(range(1200), key=keys.__getitem__)
            place = sum(key < keys[1200 + query] for key in keys[:1200])
            met.update(order[max(place - 1, 0) : place + 1])
        if len(met) >= 2:
            assert found.compared[query] == len(met)
            assert found.ids[query].tolist() == sorted(met, key=lambda row: (table[query, row], row))[:2]


def test_it_finds_near_codes_while_looking_at_few_and_honours_filters():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 256, (10_000, 32), np.uint8)
    queries = codes[:200] ^ np.packbits(rng.random((200, 256)) < 0.15, axis=1)
    index, exact = SortedCodesIndex(256).add(codes).remove([0]), HammingIndex(256).add(codes).remove([0])
    found = index.search(queries, k=1)
    assert (found.ids[:, 0] == np.arange(200)).mean() > 0.98 and found.ids[0, 0] != 0
    assert found.compared.max() < 400
    odd = np.arange(1, 10_000, 2)
    np.testing.assert_array_equal(index.search(queries, among=odd).ids, exact.search(queries, among=odd).ids)
    np.testing.assert_array_equal(index.within(queries, 45).flat_ids, exact.within(queries, 45).flat_ids)
