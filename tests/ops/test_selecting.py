from support.nodes import evaluate, floats, ints


def test_non_zero_of_a_scalar_has_no_rows():
    assert evaluate("NonZero", 13, floats(2)).shape == (0, 1)
    assert evaluate("NonZero", 13, floats(0)).shape == (0, 0)


def test_unsorted_unique_slices_keep_their_first_order():
    found = evaluate("Unique", 11, ints([[2, 1, 2], [0, 5, 0]]), axis=1, sorted=0, outputs=4)
    assert [it.tolist() for it in found] == [[[2, 1], [0, 5]], [0, 1], [0, 1, 0], [2, 1]]


def test_the_least_diagonal_keeps_everything_above_it():
    assert evaluate("Trilu", 14, ints([[1, 2], [3, 4]]), ints(-(2**63))).tolist() == [
        [1, 2],
        [3, 4],
    ]


def test_a_sequence_of_length_zero_is_copied():
    found = evaluate("ReverseSequence", 10, ints([[1, 2], [3, 4]]), ints([0, 2]))
    assert found.tolist() == [[1, 4], [3, 2]]


def test_an_odd_element_is_cropped_or_padded_on_the_right():
    assert evaluate("CenterCropPad", 18, ints([1, 2, 3, 4]), ints([1])).tolist() == [2]
    assert evaluate("CenterCropPad", 18, ints([1]), ints([4])).tolist() == [0, 1, 0, 0]
