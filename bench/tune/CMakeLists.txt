kernelmark_add_library(tune
  features.cpp
  files.cpp
  gaussian_process.cpp
  history.cpp
  replay.cpp
  search.cpp
  surrogate.cpp
  winners.cpp)
target_link_libraries(kernelmark_tune PUBLIC kernelmark::model PRIVATE fmt::fmt $<BUILD_INTERFACE:Eigen3::Eigen>)

kernelmark_add_program(tune_replay kernelmark::tune tune_replay.cpp)
target_link_libraries(tune_replay PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
