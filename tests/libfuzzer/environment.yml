name: onnxslim-cpp-libfuzzer
channels:
  - conda-forge
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
  - gxx=15
  - fmt=12.1
