# The extension module kernelmark._core: the harness, every family and the kernel library. In a checkout the package
# finds it in python/ of the build folder.

find_package(Python 3.11 COMPONENTS Interpreter Development.Module QUIET)
if(Python_FOUND AND NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(Python_FOUND)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND OR nanobind_VERSION VERSION_LESS 2.9)
  set(lack "The Python module needs Python 3.11 with its headers, and nanobind 2.9, or later ones")
  if(KERNELMARK_PYTHON STREQUAL "AUTO")
    message(STATUS "kernelmark: ${lack}, and is left out")
    return()
  endif()
  message(FATAL_ERROR "${lack}.")
endif()

kernelmark_list_families(families)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE
  exceptions.cpp
  fused.cpp
  implementation.cpp
  kernels.cpp
  module.cpp
  op.cpp
  operands.cpp
  run.cpp
  w4a16.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/families.cpp)
kernelmark_configure(_core)
kernelmark_unite(_core)
list(TRANSFORM families PREPEND kernelmark:: OUTPUT_VARIABLE libraries)
target_link_libraries(_core PRIVATE ${libraries} nlohmann_json::nlohmann_json)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)  # PyTorch brings a CUDA runtime of its own.
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python INSTALL_RPATH_USE_LINK_PATH ON)

if(KERNELMARK_INSTALL)
  install(TARGETS _core DESTINATION ${CMAKE_INSTALL_DATADIR}/kernelmark/tools/kernelmark)
endif()

# All that a wheel holds beside the package's own files.
list(TRANSFORM families PREPEND bench_ OUTPUT_VARIABLE programs)
install(TARGETS _core DESTINATION kernelmark COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS ${programs} DESTINATION kernelmark/bin COMPONENT wheel EXCLUDE_FROM_ALL)
