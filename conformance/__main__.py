from onnx_conformance.cli import main

main()
