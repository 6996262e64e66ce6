cmake_minimum_required(VERSION 3.25)
project(spillway VERSION 0.1.0 DESCRIPTION "A WAMP router that never loses an event silently"
        LANGUAGES CXX)

option(SPILLWAY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

foreach(folder wamp policy realm store meta transports client router)
  add_subdirectory(src/${folder})
endforeach()

if(SPILLWAY_TESTS)
  enable_testing()
endif()
if(SPILLWAY_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SPILLWAY_BENCH)
  add_subdirectory(bench)
endif()
if(SPILLWAY_TESTS)
  add_subdirectory(tests)
endif()
