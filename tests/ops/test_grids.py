import numpy as np

from support.nodes import evaluate, floats, ints

ROW = floats([[[10, 20, 30, 40]]])


def sampled(x, locations, **attributes):
    grid = floats(locations).reshape(1, -1, 1)
    return evaluate("GridSample", 20, x, grid, **attributes).ravel().tolist()


def test_reflection_follows_the_example_in_the_text():
    assert sampled(ROW, [-3.5], padding_mode="reflection") == sampled(ROW, [0.5]) == [35]


def test_nearest_ties_go_to_the_even_index():
    assert sampled(ROW, [-0.5, 0, 0.5], mode="nearest") == [10, 30, 30]


def test_integers_are_cast_only_at_the_end():
    assert sampled(np.array([[[-3, -4]]], np.int8), [0.25]) == [-3]


def test_a_grid_lists_x_before_y():
    theta = floats([[[1, 0, 0], [0, 1, 10]]])
    assert evaluate("AffineGrid", 20, theta, ints([1, 1, 1, 2])).tolist() == [
        [[[-0.5, 10], [0.5, 10]]]
    ]
