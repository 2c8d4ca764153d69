# Installs bin/onnxslim-cpp, and in lib/onnxslim-cpp every library it needs that is not the system's.
# The tree can be moved.

set(private_libraries lib/onnxslim-cpp)
# The search path is set after copying. Left to CMake, that of the build would be padded with empty entries, each of
# which stands for the current folder.
set_target_properties(onnxslim-cpp onnxslim-libonnx PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH_USE_LINK_PATH ON
  INSTALL_RPATH "${PROJECT_BINARY_DIR}/lib;$ORIGIN/../${private_libraries}")
install(TARGETS onnxslim-cpp DESTINATION bin)
install(TARGETS onnxslim-libonnx DESTINATION ${private_libraries})

# The program opens it by this name when it first needs it.
find_library(ONNXRUNTIME_LIBRARY libonnxruntime.so.1 REQUIRED)
install(CODE "
  set(program \"$<TARGET_FILE:onnxslim-cpp>\")
  set(module \"$<TARGET_FILE:onnxslim-libonnx>\")
  set(runtime \"${ONNXRUNTIME_LIBRARY}\")
  set(destination \"${private_libraries}\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
install(CODE [[
  cmake_policy(VERSION 3.29...4.4)
  set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
  file(RPATH_SET FILE "${prefix}/bin/onnxslim-cpp" NEW_RPATH "$ORIGIN/../${destination}")
  file(RPATH_SET FILE "${prefix}/${destination}/libonnxslim-libonnx.so" NEW_RPATH "$ORIGIN")
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES "${module}" "${runtime}"
       RESOLVED_DEPENDENCIES_VAR libraries POST_EXCLUDE_REGEXES "^(/usr)?/lib")
  foreach(library IN LISTS libraries runtime)
    # One real file under the name that is asked for, as a wheel cannot hold links.
    file(REAL_PATH "${library}" contents)
    cmake_path(GET library FILENAME name)
    file(INSTALL "${contents}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${destination}" RENAME "${name}" MESSAGE_NEVER)
  endforeach()
]])
