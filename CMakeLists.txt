cmake_minimum_required(VERSION 3.20)

project(NoduleClassifier)

set(EXTENSION_HOMEPAGE "README.md")
set(EXTENSION_CATEGORY "Quantification")
set(EXTENSION_CONTRIBUTORS "The NoduleClassifier project")
set(EXTENSION_DESCRIPTION "Find, measure and follow up the lung nodules of a CT, and write the report. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE ${CMAKE_CURRENT_SOURCE_DIR}/LICENSE)
set(EXTENSION_README_FILE ${CMAKE_CURRENT_SOURCE_DIR}/README.md)

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(NoduleClassifier)

# Listed here and not with the module: the macro leaves files above its own folder out of the install.
file(GLOB_RECURSE library_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} NoduleClassifierLib/*.py)
file(GLOB library_resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  NoduleClassifierLib/reports/*.html
  NoduleClassifierLib/weights/*/*.json
  NoduleClassifierLib/weights/*/*.onnx
  )
slicerMacroBuildScriptedModule(
  NAME NoduleClassifierLib
  SCRIPTS ${library_scripts}
  RESOURCES ${library_resources}
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
