cmake_minimum_required(VERSION 3.25)
project(spillway VERSION 0.1.0 DESCRIPTION "A WAMP router that never loses an event silently"
        LANGUAGES CXX)

option(SPILLWAY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_INSTALL "Add the rules for installing" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_CLUSTER "Build the cluster, which needs nats.c" ON)
option(SPILLWAY_WERROR "Treat compiler warnings as errors" OFF)

get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT multi_config)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

set(spillway_folders base wamp policy realm auth listen resume store meta streams transports client
                     bridge webhooks config console router cli)
if(SPILLWAY_CLUSTER)
  list(PREPEND spillway_folders cluster) # it takes longest to compile, so it starts first
endif()
foreach(folder IN LISTS spillway_folders)
  add_subdirectory(src/${folder})
endforeach()

if(SPILLWAY_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(packaging)
  endif()
elseif(NOT PROJECT_IS_TOP_LEVEL AND NOT SPILLWAY_TESTS)
  # An embedding project gets the program only if it asks for that target.
  set_target_properties(spillway spillway_cli PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(SPILLWAY_TESTS)
  enable_testing()
endif()
if(SPILLWAY_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SPILLWAY_BENCH AND CMAKE_BUILD_TYPE STREQUAL "Debug")
  add_subdirectory(bench EXCLUDE_FROM_ALL) # its figures would mean nothing
elseif(SPILLWAY_BENCH)
  add_subdirectory(bench)
endif()
if(SPILLWAY_TESTS)
  add_subdirectory(tests)
endif()
