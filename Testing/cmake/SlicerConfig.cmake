# Stands in for a Slicer build tree, so that the project's CMake files can be run without one.
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})

# As with Slicer's macro, files keep their relative paths, and those above the folder are not installed.
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MODULE "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file IN LISTS MODULE_SCRIPTS MODULE_RESOURCES)
    cmake_path(GET file PARENT_PATH folder)
    if(NOT file MATCHES "^\\.\\.")
      install(FILES ${file} DESTINATION qt-scripted-modules/${folder})
    endif()
  endforeach()
endfunction()
