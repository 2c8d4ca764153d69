# Installs bin/onnxslim-cpp, and in lib/onnxslim-cpp every library it needs that is not the system's.
# The tree can be moved.

set(private_libraries lib/onnxslim-cpp)
set_target_properties(onnxslim-cpp PROPERTIES
  INSTALL_RPATH $ORIGIN/../${private_libraries}
  INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS onnxslim-cpp DESTINATION bin)

# The program opens it by this name when it first needs it.
find_library(ONNXRUNTIME_LIBRARY libonnxruntime.so.1 REQUIRED)
install(CODE "
  set(program \"$<TARGET_FILE:onnxslim-cpp>\")
  set(runtime \"${ONNXRUNTIME_LIBRARY}\")
  set(destination \"${private_libraries}\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
install(CODE [[
  cmake_policy(VERSION 3.29...4.4)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES "${runtime}" RESOLVED_DEPENDENCIES_VAR libraries
       POST_EXCLUDE_REGEXES "^(/usr)?/lib")
  foreach(library IN LISTS libraries runtime)
    # One real file under the name that is asked for, as a wheel cannot hold links.
    file(REAL_PATH "${library}" contents)
    cmake_path(GET library FILENAME name)
    file(INSTALL "${contents}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${destination}" RENAME "${name}" MESSAGE_NEVER)
  endforeach()
]])
