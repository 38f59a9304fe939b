"""Image files with the same bytes on every machine, which no library's encoder promises.

Pixels are uint8, of shape (height, width, channels).
"""

from __future__ import annotations

import struct
import zlib

import numpy as np

from onnx_conformance.ir.values import Array


def netpbm(pixels: Array, *, plain: bool = False) -> bytes:
    """PGM for one channel and PPM for three, in binary or as plain text."""
    height, width, channels = pixels.shape
    magic = (2 if channels == 1 else 3) + (0 if plain else 3)
    samples = " ".join(map(str, pixels.flat)).encode() + b"\n" if plain else pixels.tobytes()
    return f"P{magic}\n# a comment\n{width} {height}\n255\n".encode() + samples


def pbm(pixels: Array) -> bytes:
    height, width, _ = pixels.shape
    is_black = pixels[..., 0] < 128
    return f"P4\n{width} {height}\n".encode() + np.packbits(is_black, axis=1).tobytes()


def bmp(pixels: Array, *, top_down: bool = False) -> bytes:
    height, width, _ = pixels.shape
    rows = pixels[:: 1 if top_down else -1, :, ::-1].reshape(height, -1)
    data = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tobytes()
    signed_height = -height if top_down else height
    info = struct.pack("<IiiHHII16x", 40, width, signed_height, 1, 24, 0, len(data))
    start = 14 + len(info)
    return struct.pack("<2sI4xI", b"BM", start + len(data), start) + info + data


def png(pixels: Array, *, palette: Array | None = None) -> bytes:
    """Gray, RGB or RGBA by the number of channels. With a palette, the pixels are its indices."""
    height, width, channels = pixels.shape
    color_type = {1: 0, 3: 2, 4: 6}[channels] if palette is None else 3
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    stored_block = struct.pack("<BHH", 1, len(rows), len(rows) ^ 0xFFFF) + rows
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, color_type),
        *([] if palette is None else [b"PLTE" + palette.tobytes()]),
        b"IDAT\x78\x01" + stored_block + struct.pack(">I", zlib.adler32(rows)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def tiff(pixels: Array, *, big_endian: bool = False) -> bytes:
    """One uncompressed strip. The header is followed by the sample widths, strip and directory."""
    height, width, channels = pixels.shape
    order, mark = (">", b"MM") if big_endian else ("<", b"II")
    widths = struct.pack(f"{order}3H", 8, 8, 8)
    strip = pixels.tobytes() + bytes(pixels.size % 2)

    def short(tag: int, value: int) -> bytes:
        return struct.pack(f"{order}HHIH2x", tag, 3, 1, value)

    entries = [
        short(256, width),
        short(257, height),
        short(258, 8) if channels == 1 else struct.pack(f"{order}HHII", 258, 3, 3, 8),
        short(259, 1),  # no compression
        short(262, 1 if channels == 1 else 2),  # gray or RGB
        short(273, 8 + len(widths)),  # where the strip starts
        short(277, channels),
        short(278, height),  # rows in a strip
        short(279, pixels.size),  # bytes in a strip
    ]
    header = mark + struct.pack(f"{order}HI", 42, 8 + len(widths) + len(strip))
    directory = struct.pack(f"{order}H", len(entries)) + b"".join(entries) + bytes(4)
    return header + widths + strip + directory


# Formats too involved to write here: small colour ramps that Pillow encoded once, in Base64.
COMPRESSED = {
    "jpeg_444": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        "IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"
        "MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wAARCAAHAAoDAREAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAA"
        "Awb/xAAfEAABAwMFAAAAAAAAAAAAAAACAAESBQYRIiOBktH/xAAXAQADAQAAAAAAAAAAAAAAAAADBAUG/8QAIhEA"
        "AAQEBwAAAAAAAAAAAAAAAAEFEQIDEqITMVRigbLw/9oADAMBAAIRAxEAPwAqbdJjjUQx5h7lDnp5S9lHOG/aq0Ip"
        "aWRt5xQNcpxbZLup5oZaW8a+FOJsx//Z"
    ),
    "jpeg_422": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        "IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"
        "MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wAARCAAHAAoDASEAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAA"
        "Awb/xAAfEAABAwMFAAAAAAAAAAAAAAACAAESBQYRIiOBktH/xAAUAQEAAAAAAAAAAAAAAAAAAAAE/8QAIBEAAAUD"
        "BQAAAAAAAAAAAAAAAQUREjEAA0ECBBNCgv/aAAwDAQACEQMRAD8AKm3SY41EMeYe5VA1ynFtku6HuSkLmpvE9MOR"
        "MTmG+F7UolLQCxNf/9k="
    ),
    "jpeg_420": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        "IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"
        "MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wAARCAAHAAoDASIAAhEBAxEB/8QAFgABAQEAAAAAAAAAAAAAAAAA"
        "AAMG/8QAHxAAAQMDBQAAAAAAAAAAAAAAAgABEgUGESIjgZLR/8QAFQEBAQAAAAAAAAAAAAAAAAAAAwX/xAAfEQAB"
        "AwMFAAAAAAAAAAAAAAABAgMxBAVBABEyUWH/2gAMAwEAAhEDEQA/AJU26THGohjzD3K0DXKcW2S7oiZdqp3XVJUI"
        "8ByoZBEJEbdQEgVLNRMBjjr/2Q=="
    ),
    "jpeg_progressive": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        "IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"
        "MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wgARCAAHAAoDAREAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAA"
        "AgX/xAAXAQADAQAAAAAAAAAAAAAAAAACAwQF/9oADAMBAAIQAxAAAAECihPr/wD/xAAXEAEAAwAAAAAAAAAAAAAA"
        "AAAAAwQU/9oACAEBAAEFAo7TS//EABYRAQEBAAAAAAAAAAAAAAAAAAQAAf/aAAgBAwEBPwEpbD3/xAAeEQAABAcA"
        "AAAAAAAAAAAAAAAAAhGhBBIUYWOi0f/aAAgBAgEBPwE8PLZNeqwocTj/xAAVEAEBAAAAAAAAAAAAAAAAAAAAMf/a"
        "AAgBAQAGPwJH/8QAGhAAAgIDAAAAAAAAAAAAAAAAAREAMUGRof/aAAgBAQABPyEwyQuRlfc//9oADAMBAAIAAwAA"
        "ABCX/8QAGBEAAwEBAAAAAAAAAAAAAAAAAAERMfD/2gAIAQMBAT8QQ51EzT//xAAXEQEBAQEAAAAAAAAAAAAAAAAB"
        "ACHx/9oACAECAQE/EC69QRP/xAAYEAACAwAAAAAAAAAAAAAAAAAAEQGx4f/aAAgBAQABPxBNYbZCwf/Z"
    ),
    "jpeg_gray": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        "IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/wAALCAAHAAoBAREA/8QAFQABAQAAAAAAAAAAAAAAAAAAAwb/xAAfEAAB"
        "AwMFAAAAAAAAAAAAAAACAAESBQYRIiOBktH/2gAIAQEAAD8AKm3SY41EMeYe5VA1ynFtku6//9k="
    ),
    "jpeg2000": (
        "AAAADGpQICANCocKAAAAFGZ0eXBqcDIgAAAAAGpwMiAAAAAtanAyaAAAABZpaGRyAAAAAwAAAAUAAwcHAAAAAAAP"
        "Y29scgEAAAAAABAAAAC/anAyY/9P/1EALwAAAAAABQAAAAMAAAAAAAAAAAAAAAUAAAADAAAAAAAAAAAAAwcBAQcB"
        "AQcBAf9SAAwAAAABAAEEBAAB/1wAB0BASEhQ/2QAJQABQ3JlYXRlZCBieSBPcGVuSlBFRyB2ZXJzaW9uIDIuNS40"
        "/5AACgAAAAAARAAB/5PPtBwJCJhXxhevz7QYA9IIjhGx34BAB8IpQ3burPeAgMfaDR9oJD7QMAW2fI3UfwmEIG0J"
        "9o//2Q=="
    ),
    "webp_lossless": (
        "UklGRlQAAABXRUJQVlA4TEcAAAAvBIAAAHdAmG1UjfPXuv+UzDKStBBbX/3+DI+zEAKBJJyJ553/+EoC0UEmA00E"
        "JPEIqAkAgvns1UElpVQSRq6I/kct9sGPAQA="
    ),
}
