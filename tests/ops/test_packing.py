import numpy as np

from support.nodes import evaluate, ints


def uint8(numbers):
    return np.array(numbers, np.uint8)


def test_pack_gives_the_examples_of_the_text():
    rows = uint8([[1, 2, 3], [31, 0, 16]])
    assert evaluate("Pack", 29, rows, bits=5).tolist() == [[65, 12], [31, 64]]
    assert evaluate("Pack", 29, rows[0], bits=5, output_type=12).tolist() == [3137]
    assert evaluate("Pack", 29, uint8([0, 1, 2, 0, 1]), radix=3, group_size=5).tolist() == [102]


def test_a_group_of_62_bits_is_exact():
    codes, coding = uint8([2] * 39), {"radix": 3, "group_size": 39}
    packed = evaluate("Pack", 29, codes, **coding)
    assert int.from_bytes(packed.tobytes(), "little") == 3**39 - 1
    assert evaluate("Unpack", 29, packed, ints(39), **coding).tolist() == codes.tolist()


def test_q4_0_puts_low_nibbles_first():
    block = uint8([*np.float16(0.5).tobytes(), *[0xF0] * 16])
    y = evaluate("DequantizePacked", 29, block, format="gguf:q4_0", shape=[32])
    assert y.tolist() == [-4] * 16 + [3.5] * 16


def test_iq2_xxs_completes_seven_signs_with_their_parity():
    # The codebook's second row is 43, 8, 8, ..., and the block's scale is 8 * 0.5 * 0.25.
    block = uint8([*np.float16(8).tobytes(), 1, 0, 0, 0, 1, *[0] * 59])
    y = evaluate("DequantizePacked", 29, block, format="gguf:iq2_xxs", shape=[256])
    assert y[:8].tolist() == [-43, 8, 8, 8, 8, 8, 8, -8]
