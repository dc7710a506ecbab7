# What `cmake --install` and CPack deliver beside the targets. Every path is relative, so that a prefix can move.

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/kernelmark)
set(data ${CMAKE_INSTALL_DATADIR}/kernelmark)

configure_package_config_file(cmake/kernelmarkConfig.cmake.in package/kernelmarkConfig.cmake
                              INSTALL_DESTINATION ${package} NO_SET_AND_CHECK_MACRO)
# A later release serves whatever was written against an earlier one.
write_basic_package_version_file(package/kernelmarkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})
install(EXPORT kernelmark-kernels NAMESPACE kernelmark:: DESTINATION ${package})
install(DIRECTORY kernels/include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${data})

if(NOT KERNELMARK_KERNELS_ONLY)
  install(EXPORT kernelmark-bench NAMESPACE kernelmark:: DESTINATION ${package})
  install(FILES cmake/CudaStandard.cmake DESTINATION ${package})
  install(DIRECTORY baselines bench DESTINATION ${KERNELMARK_BENCH_INCLUDEDIR} FILES_MATCHING
          PATTERN *.h PATTERN *.cuh REGEX "/(python|__pycache__)$" EXCLUDE)

  # The scripts find each other as they do in a checkout.
  install(DIRECTORY configs docs examples tools DESTINATION ${data} USE_SOURCE_PERMISSIONS
          REGEX "/(__pycache__|build|(run|sanitize|setup|test)\\.sh)$" EXCLUDE)
  install(PROGRAMS baselines/pytorch.py DESTINATION ${data}/baselines)
  install(FILES README.md DESTINATION ${data})

  file(RELATIVE_PATH from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/kernelmark)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  foreach(script tools/breakdown tools/compare.py tools/report.py tools/nightly baselines/pytorch.py)
    cmake_path(GET script STEM name)
    file(CREATE_LINK ${from_bin}/${script} ${PROJECT_BINARY_DIR}/links/kernelmark-${name} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/links/kernelmark-${name} TYPE BIN)
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_VENDOR kernelmark)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_GENERATOR "")
  include(CPack)
endif()
