file(GLOB_RECURSE module_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} NoduleClassifierUi/*.py)
file(GLOB_RECURSE module_resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} Resources/*)

slicerMacroBuildScriptedModule(
  NAME NoduleClassifier
  SCRIPTS NoduleClassifier.py ${module_scripts}
  RESOURCES ${module_resources}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT NoduleClassifier.py)
endif()
