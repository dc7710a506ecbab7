set(configs ${PROJECT_SOURCE_DIR}/configs)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/builtin_files.cpp)
set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedConfigs.cmake)
file(GLOB_RECURSE config_files CONFIGURE_DEPENDS ${configs}/*.yaml)
add_custom_command(OUTPUT ${embedded} DEPENDS ${config_files} ${script} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DCONFIGS=${configs} -DOUTPUT=${embedded} -P ${script})

kernelmark_add_library(model STATIC
  architecture.cpp
  builtin.cpp
  document.cpp
  input_error.cpp
  layers.cpp
  model_reader.cpp
  model_source.cpp
  text.cpp
  ${embedded})
target_include_directories(kernelmark_model PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
target_link_libraries(kernelmark_model PRIVATE fmt::fmt yaml-cpp::yaml-cpp)
