# Programs that the end-to-end tests run. The test of the HTML report also needs the system's Chromium.
name: onnxslim-cpp-tools
channels:
  - conda-forge
dependencies:
  - actionlint
  - parallel
  - cmark-gfm # GitHub's Markdown renderer
