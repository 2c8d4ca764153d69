# A project of its own, as libFuzzer needs Clang and the harnesses need few of the sources. See scripts/libfuzzer.
cmake_minimum_required(VERSION 3.29)
project(onnxslim-cpp-libfuzzer LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${PROJECT_SOURCE_DIR}/../..)
find_package(fmt CONFIG REQUIRED)

add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                    -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,address,undefined)

file(GLOB sources CONFIGURE_DEPENDS ${root}/lib/io/*.cpp ${root}/lib/ir/*.cpp ${root}/lib/dim/*.cpp)
list(FILTER sources EXCLUDE REGEX "/io/(proto|text)\\.cpp$")
add_library(readers STATIC ${sources} ${root}/lib/suggest.cpp ${root}/apps/arguments/values.cpp without_libonnx.cpp)
target_include_directories(readers PUBLIC ${root})
target_link_libraries(readers PUBLIC fmt::fmt)

foreach(harness model external_data npy flag_values)
  add_executable(${harness} ${harness}.cpp)
  target_link_libraries(${harness} PRIVATE readers)
endforeach()
