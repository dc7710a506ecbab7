# Run with -P at every build: writes OUTPUT with VERSION and the commit of SOURCE, and touches it only on a change.

set(commit "")
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=40 --exclude=* WORKING_DIRECTORY ${SOURCE}
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()

file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "bench/harness/build_info.h"

std::string_view kernelmark::bench::kernelmark_version() { return "@VERSION@"; }
std::string_view kernelmark::bench::git_commit() { return "@commit@"; }
]] @ONLY)
