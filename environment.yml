name: onnxslim-cpp
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - gxx=15
  - cmake>=3.28
  - ninja
  - ccache
  - mold
  - clang-tools=22
  - clang-22 # for the compiler headers that clang-tidy needs
  - libonnx=1.22
  - libprotobuf=7.35
  - onnxruntime-cpp=1.24.*=*cpu*
  - cli11=2.7
  - spdlog=1.17
  - fmt=12.1
  - nlohmann_json=3.12
  - xxhash=0.8
  - catch2=3.16
