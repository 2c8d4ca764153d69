cmake_minimum_required(VERSION 3.29)
project(onnxslim-cpp VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

# Folded constants must not depend on whether the compiler fuses a multiply and an add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
add_link_options(LINKER:--as-needed)

option(ONNXSLIM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(ONNXSLIM_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

# The sources that call libonnx or protobuf. The program has them in a module: see apps/deferred.cpp.
set(libonnx_sources lib/io/proto.cpp lib/io/text.cpp shape_inference/libonnx_bridge.cpp passes/opset/schemas.cpp
                    passes/precision/signature.cpp)
list(TRANSFORM libonnx_sources PREPEND ${PROJECT_SOURCE_DIR}/)

# A static library of every other source file under a folder, which links only to the layer below.
function(add_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main|deferred)\\.cpp$")
  list(REMOVE_ITEM sources ${libonnx_sources})
  add_library(onnxslim_${folder} STATIC ${sources})
  target_link_libraries(onnxslim_${folder} PUBLIC ${ARGN})
endfunction()

add_layer(lib ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf fmt::fmt spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(onnxslim_lib PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(onnxslim_lib SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR} ${ONNXRUNTIME_INCLUDE_DIR})
add_layer(shape_inference onnxslim_lib)
add_layer(patterns onnxslim_shape_inference)
add_layer(passes onnxslim_patterns)
add_layer(apps onnxslim_passes CLI11::CLI11 nlohmann_json::nlohmann_json)
set_property(SOURCE apps/version.cpp PROPERTY COMPILE_DEFINITIONS ONNXSLIM_VERSION="${PROJECT_VERSION}")

add_library(onnxslim_libonnx OBJECT ${libonnx_sources})
target_link_libraries(onnxslim_libonnx PUBLIC onnxslim_lib)

add_library(onnxslim-libonnx MODULE $<TARGET_OBJECTS:onnxslim_libonnx>)
target_link_libraries(onnxslim-libonnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf fmt::fmt)
set_target_properties(onnxslim_libonnx PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_target_properties(onnxslim-libonnx PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib)

# The module calls back into the program, which therefore holds and exports all of the layers below `apps`.
add_executable(onnxslim-cpp apps/main.cpp apps/deferred.cpp)
target_link_libraries(onnxslim-cpp PRIVATE onnxslim_apps)
set_target_properties(onnxslim-cpp PROPERTIES ENABLE_EXPORTS ON
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,onnxslim_lib,onnxslim_shape_inference,onnxslim_patterns,onnxslim_passes")
add_dependencies(onnxslim-cpp onnxslim-libonnx)
include(cmake/install.cmake)

find_package(Catch2 3 CONFIG)
if(Catch2_FOUND)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
