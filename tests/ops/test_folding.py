import numpy as np

from support.nodes import evaluate, ints


def test_overlapping_blocks_add_without_a_float():
    blocks = ints([[[2**53, 2], [1, 3]]])
    image = evaluate("Col2Im", 18, blocks + 1, ints([1, 3]), ints([1, 2]))
    assert image.tolist() == [[[[2**53 + 1, 5, 4]]]]


def test_dilated_blocks_of_a_volume_land_where_their_indices_say():
    image, block, dilations, counts = (4, 6, 5), (2, 3, 2), (2, 1, 3), (2, 4, 2)
    columns = np.arange(12 * 16).reshape(1, 12, 16)
    expected = np.zeros(image, np.int64)
    for row, tap in enumerate(np.ndindex(block)):
        for column, start in enumerate(np.ndindex(counts)):
            expected[tuple(start + np.multiply(tap, dilations))] += columns[0, row, column]
    folded = evaluate("Col2Im", 18, columns, ints(image), ints(block), dilations=dilations)
    assert folded[0, 0].tolist() == expected.tolist()
