# What the end-to-end tests and the Python linters need. The tool itself needs none of it.
name: onnxslim-cpp-tests
channels:
  - conda-forge
dependencies:
  - python=3.12
  - onnx=1.21 # this build ships ONNX's own node and model tests
  - onnxruntime=1.24.*=*cpu*
  - onnx-ir # for ONNX Runtime's 4-bit quantizer
  - skl2onnx
  - pytest
  - pytest-xdist
  - ruff
  - mypy
