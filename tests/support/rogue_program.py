"""A `command:` program that breaks the protocol: `rogue_program.py HELLO REPLY`.

Each argument is a Python literal of the bytes to write, in which @ stands for the marker.
"""

import ast
import json
import sys

hello, reply = (ast.literal_eval(it).replace(b"@", b"\n@onnx-conformance ") for it in sys.argv[1:3])
for line in sys.stdin.buffer:
    if line.startswith(b"@onnx-conformance "):
        header = json.loads(line.partition(b" ")[2])
        sys.stdin.buffer.read(header["bytes"])
        sys.stdout.buffer.write(hello if header["request"] == "hello" else reply)
        sys.stdout.buffer.flush()
