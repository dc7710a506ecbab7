# What every target of the project has in common.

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
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${for_nvcc};--extended-lambda;--expt-relaxed-constexpr;-lineinfo>")
  target_compile_features(${target} PUBLIC cxx_std_20 cuda_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${KERNELMARK_WARNINGS_AS_ERRORS})
endfunction()

# kernelmark_add_library(<name> <type> <source>...) makes kernelmark::<name>.
function(kernelmark_add_library name type)
  add_library(kernelmark_${name} ${type} ${ARGN})
  add_library(kernelmark::${name} ALIAS kernelmark_${name})
  kernelmark_configure(kernelmark_${name})
endfunction()

# kernelmark_bundle(<variable> <source>...) names a file that includes the sources. Thrust's headers take half a minute
# to compile, and so are compiled once for them all.
function(kernelmark_bundle variable)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" content)
  file(CONFIGURE OUTPUT ${variable}.cu CONTENT "${content}")
  set(${variable} ${CMAKE_CURRENT_BINARY_DIR}/${variable}.cu PARENT_SCOPE)
endfunction()

# kernelmark_add_family(<name> <library>...) makes kernelmark::<name>, which brings a family's cases and main(), and from
# it the program bench_<name> at the top of the build folder.
function(kernelmark_add_family name)
  kernelmark_add_library(${name} OBJECT bench_${name}.cu)
  target_link_libraries(kernelmark_${name} PUBLIC kernelmark::harness ${ARGN})
  add_executable(bench_${name})
  target_link_libraries(bench_${name} PRIVATE kernelmark::${name})
  set_target_properties(bench_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
