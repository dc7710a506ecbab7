set(configs ${PROJECT_SOURCE_DIR}/configs)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/builtin_files.cpp)
set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedConfigs.cmake)
file(GLOB_RECURSE config_files CONFIGURE_DEPENDS ${configs}/*.yaml)
add_custom_command(OUTPUT ${embedded} DEPENDS ${config_files} ${script} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DCONFIGS=${configs} -DOUTPUT=${embedded} -P ${script})

set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
add_custom_target(kernelmark_build_info BYPRODUCTS ${build_info} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${build_info}
          -P ${PROJECT_SOURCE_DIR}/cmake/BuildInfo.cmake)

kernelmark_add_library(model
  architecture.cpp
  builtin.cpp
  description.cpp
  document.cpp
  input_error.cpp
  layers.cpp
  mixer_reader.cpp
  mlp_reader.cpp
  model_config.cpp
  model_reader.cpp
  model_source.cpp
  model_type.cpp
  quantization_reader.cpp
  rope_reader.cpp
  step.cpp
  text.cpp
  weights.cpp
  ${build_info}
  ${embedded})
kernelmark_unite(kernelmark_model)
add_dependencies(kernelmark_model kernelmark_build_info)
target_link_libraries(kernelmark_model PRIVATE fmt::fmt yaml-cpp::yaml-cpp)
target_include_directories(kernelmark_model SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})  # For the constants of fp8.h.
