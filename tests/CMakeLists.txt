file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)

add_executable(unit-tests ${support_sources} ${unit_sources})
target_link_libraries(unit-tests PRIVATE onnxslim_apps Catch2::Catch2WithMain)
