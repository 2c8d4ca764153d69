file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)

add_executable(unit-tests ${support_sources} ${unit_sources})
target_link_libraries(unit-tests PRIVATE onnxslim_apps Catch2::Catch2WithMain)
set_source_files_properties(support/text_case.cpp PROPERTIES COMPILE_DEFINITIONS ONNXSLIM_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
