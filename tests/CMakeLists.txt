find_package(doctest REQUIRED)

add_library(test_main OBJECT main.cpp)
spillway_defaults(test_main)
target_link_libraries(test_main PUBLIC doctest::doctest spdlog::spdlog)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The code under test is optimised; optimising the tests would only slow the build.
target_compile_options(test_main PUBLIC -O0)

# One program for each folder of src/, which links that folder alone.
foreach(folder IN LISTS spillway_folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  spillway_defaults(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE test_main spillway_${folder})
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900)
endforeach()
target_link_libraries(meta_test PRIVATE spillway_auth) # testaments follow a role's permissions
target_link_libraries(resume_test PRIVATE spillway_auth spillway_meta)
target_link_libraries(wamp_test PRIVATE msgpackc-cxx)
target_link_libraries(webhooks_test PRIVATE spillway_streams)
set_tests_properties(resume PROPERTIES ENVIRONMENT TMPDIR=/dev/shm) # it syncs thousands of files
if(SPILLWAY_CLUSTER)
  # Its nodes and its store are tested under the procedures that use them.
  target_link_libraries(cluster_test PRIVATE spillway_streams)
endif()

# These start no thread, so ThreadSanitizer has nothing to find in them.
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  foreach(folder bridge cli config listen meta policy realm resume webhooks)
    set_target_properties(${folder}_test PROPERTIES EXCLUDE_FROM_ALL ON)
    set_tests_properties(${folder} PROPERTIES DISABLED ON)
  endforeach()
endif()

# Unmodified WAMP clients against the built program. Debian's modules need Debian's Python.
set(SPILLWAY_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest and Autobahn")
file(GLOB javascript_tests CONFIGURE_DEPENDS stock/js/*.test.js)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=")
  set(left_out --ignore-glob=*/test_manual_*) # they test the manual, and not the program
endif()
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  list(APPEND left_out --ignore=tests/stock/test_values.py) # it tests the codecs
endif()
add_test(NAME stock_python COMMAND ${SPILLWAY_PYTHON} -B -m pytest -q --durations=25 ${left_out}
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME stock_javascript COMMAND node --test ${javascript_tests})
# The console, in a real browser.
file(GLOB console_tests CONFIGURE_DEPENDS console/*.test.js)
add_test(NAME console COMMAND node --test ${console_tests})
set_tests_properties(stock_python stock_javascript console PROPERTIES
                     TIMEOUT 900 ENVIRONMENT SPILLWAY=$<TARGET_FILE:spillway>)

if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  # It tests the page. The stock tests call the same procedures of the router.
  set_tests_properties(console PROPERTIES DISABLED ON)
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  # The cases that start a cluster, nginx or Firefox need only one preset.
  set_property(TEST stock_python console APPEND PROPERTY ENVIRONMENT SPILLWAY_FULL=1)
endif()
set_tests_properties(stock_python PROPERTIES TIMEOUT 1800 COST 400) # long ones start first

if(SPILLWAY_CLUSTER)
  set(stock_environment "SPILLWAY=$<TARGET_FILE:spillway>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/stock")
  set_tests_properties(cluster PROPERTIES COST 200)

  # Each of these starts whole clusters, so one preset is enough.
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    # One fault of each kind. It runs alone, as its nodes must keep a lease of three seconds. Each
    # run prints a new seed, and any must pass on a nats-server whose replicas do not drift.
    add_test(NAME faults COMMAND ${SPILLWAY_PYTHON} -B -m faults 7
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(faults PROPERTIES TIMEOUT 1200 RUN_SERIAL ON
                         ENVIRONMENT "${stock_environment}")

    # The stock clients, spread over three nodes.
    set(spread_tests test_advanced_profile auth/test_auth auth/test_templates test_autobahn test_batched test_listen
                     streams/test_filters streams/test_queues streams/test_schedules test_rate_limit test_session_meta test_slow_clients
                     streams/test_streams test_webhooks)
    list(TRANSFORM spread_tests REPLACE ".+" "tests/stock/\\0.py")
    add_test(NAME stock_cluster COMMAND ${SPILLWAY_PYTHON} -B -m pytest -q --cluster ${spread_tests}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(stock_cluster PROPERTIES TIMEOUT 1800 COST 400
                         ENVIRONMENT "${stock_environment}")
  endif()
endif()

# It builds the libraries a second time, so one preset is enough.
if(SPILLWAY_INSTALL AND CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME packaging COMMAND ${SPILLWAY_PYTHON} -B -m pytest -q tests/packaging
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(packaging PROPERTIES TIMEOUT 1800 PROCESSORS 2 ENVIRONMENT
                       "SPILLWAY_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/stock")
endif()

add_subdirectory(fuzz)
