file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)

add_executable(unit-tests ${support_sources} ${unit_sources})
target_link_libraries(unit-tests PRIVATE onnxslim_apps onnxslim_libonnx Catch2::Catch2WithMain)
set_source_files_properties(support/text_case.cpp PROPERTIES COMPILE_DEFINITIONS ONNXSLIM_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
set_source_files_properties(support/rule_template.cpp unit/operator_table_test.cpp unit/soundness_test.cpp
                            PROPERTIES COMPILE_DEFINITIONS ONNXSLIM_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

add_library(custom-op MODULE custom_op/twice.cpp)
target_include_directories(custom-op SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
set_target_properties(custom-op PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(unit-tests custom-op)

add_library(probe SHARED fuzz/probe/probe.cpp)
target_include_directories(probe PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(probe SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
set_source_files_properties(fuzz/watch.cpp PROPERTIES COMPILE_DEFINITIONS ONNXSLIM_PROBE="$<TARGET_FILE:probe>")

add_executable(fuzz-rewrites ${fuzz_sources} support/agreement.cpp support/text_case.cpp)
target_link_libraries(fuzz-rewrites PRIVATE onnxslim_apps onnxslim_libonnx probe)
set_source_files_properties(unit/signatures_test.cpp PROPERTIES COMPILE_DEFINITIONS ONNXSLIM_SOURCE="${PROJECT_SOURCE_DIR}")

add_library(faults MODULE faults/faults.cpp)
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(unit-tests faults)

# Only so that the linter knows how to compile them: scripts/libfuzzer builds the harnesses.
file(GLOB harness_sources CONFIGURE_DEPENDS libfuzzer/*.cpp)
add_library(libfuzzer-harnesses OBJECT ${harness_sources})
target_link_libraries(libfuzzer-harnesses PRIVATE onnxslim_lib)
