# Installs bin/onnxslim-cpp, and in lib/onnxslim-cpp every library it needs that is not the system's.
# The tree can be moved.

# Not install(TARGETS): that pads the built program's search path with empty entries, which mean the current folder.
set_property(TARGET onnxslim-cpp PROPERTY BUILD_RPATH $ORIGIN/../lib/onnxslim-cpp)
install(PROGRAMS $<TARGET_FILE:onnxslim-cpp> DESTINATION bin)

# The program opens it by this name when it first needs it.
find_library(ONNXRUNTIME_LIBRARY libonnxruntime.so.1 REQUIRED)
install(CODE "
  set(program \"$<TARGET_FILE:onnxslim-cpp>\")
  set(runtime \"${ONNXRUNTIME_LIBRARY}\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
install(CODE [[
  cmake_policy(VERSION 3.29...4.4)
  file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/onnxslim-cpp" NEW_RPATH "$ORIGIN/../lib/onnxslim-cpp")
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES "${runtime}" RESOLVED_DEPENDENCIES_VAR libraries
       POST_EXCLUDE_REGEXES "^(/usr)?/lib")
  foreach(library IN LISTS libraries runtime)
    # One real file under the name that is asked for, as a wheel cannot hold links.
    file(REAL_PATH "${library}" contents)
    cmake_path(GET library FILENAME name)
    file(INSTALL "${contents}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/onnxslim-cpp" RENAME "${name}" MESSAGE_NEVER)
  endforeach()
]])
