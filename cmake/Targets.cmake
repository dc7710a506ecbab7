# What every target of the project has in common.

include(${CMAKE_CURRENT_LIST_DIR}/CudaStandard.cmake)

# Installed, the benchmarks' headers keep their paths from the project's root, and so need a folder to themselves.
set(KERNELMARK_BENCH_INCLUDEDIR ${CMAKE_INSTALL_INCLUDEDIR}/kernelmark-bench)

function(kernelmark_configure target)
  set(warnings -Wall -Wextra -Wshadow=local)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set(warnings -Wall -Wextra)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    list(APPEND warnings -Wno-restrict)  # False alarms inside std::string.
  endif()
  # Messages name files from the project's root, wherever it was built.
  list(APPEND warnings "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
  list(JOIN warnings "," for_nvcc)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${for_nvcc};--extended-lambda;--expt-relaxed-constexpr;-lineinfo>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>"  # With line information, a program would be 200 MB.
    "$<$<CONFIG:>:-O2;-DNDEBUG>")  # Inside a project that has no build type.
  target_compile_features(${target} PUBLIC cxx_std_20)
  kernelmark_require_cuda20(${target} PRIVATE)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${KERNELMARK_WARNINGS_AS_ERRORS})
endfunction()

# Makes a unity build of the target's own .cpp files. Generated sources, whose paths are absolute, stay apart.
function(kernelmark_unite target)
  get_target_property(apart ${target} SOURCES)
  list(FILTER apart INCLUDE REGEX "^/|[.]cu$")
  set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KERNELMARK_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 16)
endfunction()

# kernelmark_add_library(<name> <source>...) makes kernelmark::<name>.
function(kernelmark_add_library name)
  set(target kernelmark_${name})
  add_library(${target} STATIC ${ARGN})
  add_library(kernelmark::${name} ALIAS ${target})
  kernelmark_configure(${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)

  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set(component kernels)
  if(NOT name STREQUAL "kernels")
    set(component bench)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                                $<INSTALL_INTERFACE:${KERNELMARK_BENCH_INCLUDEDIR}>)
  endif()
  if(KERNELMARK_INSTALL)
    install(TARGETS ${target} EXPORT kernelmark-${component})
  endif()
endfunction()

# kernelmark_add_program(<name> <library> <source>...) makes a program at the top of the build folder.
function(kernelmark_add_program name library)
  add_executable(${name} ${ARGN})
  kernelmark_configure(${name})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON)
  if(KERNELMARK_INSTALL)
    install(TARGETS ${name})
  endif()
endfunction()

# kernelmark_lines(<variable> <line> <item>...) makes a text of <line> for each item, which stands in it as \0.
function(kernelmark_lines variable line)
  list(TRANSFORM ARGN REPLACE ".+" "${line}\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" text)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# kernelmark_bundle(<variable> <source>...) names a file that includes the sources. Thrust's headers take half a minute
# to compile, and so are compiled once for them all.
function(kernelmark_bundle variable)
  kernelmark_lines(content "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"" ${ARGN})
  file(CONFIGURE OUTPUT ${variable}.cu CONTENT "${content}")
  set(${variable} ${CMAKE_CURRENT_BINARY_DIR}/${variable}.cu PARENT_SCOPE)
endfunction()

# kernelmark_add_family(<name> <source> <library>...) makes kernelmark::<name>, which brings a family's checks and
# implementations from <source>, and from it the program bench_<name> at the top of the build folder. The library's
# main() is an object of its own, so that the Python module can link every family.
function(kernelmark_add_family name source)
  file(CONFIGURE OUTPUT main_${name}.cpp CONTENT [[
#include "bench/bench_@name@.h"
#include "bench/harness/program.h"

int main(int argc, char** argv) { return kernelmark::bench::run_program(argc, argv, kernelmark::bench::@name@_ops()); }
]] @ONLY)
  kernelmark_add_library(${name} ${source} ${CMAKE_CURRENT_BINARY_DIR}/main_${name}.cpp)
  target_link_libraries(kernelmark_${name} PUBLIC kernelmark::harness ${ARGN})
  kernelmark_add_program(bench_${name} kernelmark::${name} $<TARGET_OBJECTS:kernelmark_${name}>)
  set_property(DIRECTORY APPEND PROPERTY KERNELMARK_FAMILIES ${name})
endfunction()

# kernelmark_add_specs(<source>...) makes kernelmark::specs from bench_<name>.cpp of every family so far, and from a
# builtin_families() that calls each one's <name>_family().
function(kernelmark_add_specs)
  get_property(names DIRECTORY PROPERTY KERNELMARK_FAMILIES)
  list(TRANSFORM names REPLACE ".+" "bench_\\0.cpp" OUTPUT_VARIABLE sources)
  kernelmark_lines(includes [[#include "bench/bench_\0.h"]] ${names})
  kernelmark_lines(entries [[      {"bench_\0", \0_family()},]] ${names})
  file(CONFIGURE OUTPUT builtin_families.cpp CONTENT [[
@includes@
const std::vector<kernelmark::bench::Family>& kernelmark::bench::builtin_families() {
  static const std::vector<Family> families = {
@entries@  };
  return families;
}
]] @ONLY)
  kernelmark_add_library(specs ${sources} ${ARGN} ${CMAKE_CURRENT_BINARY_DIR}/builtin_families.cpp)
endfunction()

# kernelmark_list_families(<variable>) names every family, and writes families.cpp, whose ops_by_family() gives their ops.
function(kernelmark_list_families variable)
  get_property(families DIRECTORY ${PROJECT_SOURCE_DIR}/bench PROPERTY KERNELMARK_FAMILIES)
  kernelmark_lines(includes [[#include "bench/bench_\0.h"]] ${families})
  kernelmark_lines(entries [[      {"\0", \0_ops()},]] ${families})
  file(CONFIGURE OUTPUT families.cpp CONTENT [[
#include "bench/python/families.h"
@includes@
std::vector<std::pair<std::string, kernelmark::bench::Ops>> kernelmark::python::ops_by_family() {
  using namespace bench;
  return {
@entries@  };
}
]] @ONLY)
  set(${variable} ${families} PARENT_SCOPE)
endfunction()
