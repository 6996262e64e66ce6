option(SPILLWAY_FUZZ "Link the fuzz targets with libFuzzer, which needs Clang" OFF)

# The parts of transports/ that do no I/O. The rest would take minutes to instrument.
set(transports ${PROJECT_SOURCE_DIR}/src/transports)
file(GLOB framing CONFIGURE_DEPENDS ${transports}/*/*_codec.cpp)
add_library(fuzzed_framing STATIC EXCLUDE_FROM_ALL ${framing} ${transports}/websocket/batch_reader.cpp
            ${transports}/io/frame_reader.cpp ${transports}/io/input_buffer.cpp
            ${transports}/rawsocket/raw_socket_handshake.cpp
            ${transports}/proxy/ip_address.cpp ${transports}/proxy/proxy_header.cpp
            http_refusal.cpp)
spillway_defaults(fuzzed_framing)
target_link_libraries(fuzzed_framing PUBLIC spillway_wamp PRIVATE simdjson::simdjson)

set(simulation ${PROJECT_SOURCE_DIR}/tests/cluster/simulation.cpp)

if(NOT SPILLWAY_FUZZ)
  file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
  if(NOT SPILLWAY_CLUSTER)
    list(FILTER targets EXCLUDE REGEX "/cluster_[a-z]+\\.cpp$")
  endif()
  add_executable(fuzz_test ${targets} entry.cpp replay_test.cpp)
  spillway_defaults(fuzz_test)
  target_link_libraries(fuzz_test PRIVATE test_main spillway_auth spillway_meta spillway_resume
                                          spillway_store spillway_bridge)
  if(SPILLWAY_CLUSTER)
    target_sources(fuzz_test PRIVATE ${simulation})
    target_link_libraries(fuzz_test PRIVATE spillway_cluster)
  endif()
  add_test(NAME fuzz_seeds COMMAND fuzz_test)
  set_tests_properties(fuzz_seeds PROPERTIES TIMEOUT 900)
  return()
endif()

# The other arguments say what it links.
function(spillway_fuzzer name)
  add_executable(fuzz_${name} targets/${name}.cpp entry.cpp)
  spillway_defaults(fuzz_${name})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_compile_definitions(fuzz_${name} PRIVATE DOCTEST_CONFIG_DISABLE) # for the tests' rigs
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

spillway_fuzzer(deflate spillway_transports)
spillway_fuzzer(envelope spillway_wamp)
spillway_fuzzer(http_bridge spillway_bridge)
spillway_fuzzer(proxy_header fuzzed_framing)
spillway_fuzzer(raw_socket fuzzed_framing)
spillway_fuzzer(realm spillway_meta)
spillway_fuzzer(resume_file spillway_resume spillway_auth spillway_meta)
spillway_fuzzer(spill spillway_store)
spillway_fuzzer(transcode spillway_wamp)
spillway_fuzzer(websocket fuzzed_framing)

if(SPILLWAY_CLUSTER)
  add_library(fuzzed_nodes OBJECT ${simulation})
  spillway_defaults(fuzzed_nodes)
  target_include_directories(fuzzed_nodes PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(fuzzed_nodes PRIVATE DOCTEST_CONFIG_DISABLE)
  target_link_libraries(fuzzed_nodes PUBLIC spillway_cluster spillway_meta)

  spillway_fuzzer(cluster_link fuzzed_nodes)
  spillway_fuzzer(cluster_log spillway_cluster)
  spillway_fuzzer(cluster_state fuzzed_nodes)
  spillway_fuzzer(cluster_store spillway_cluster)
endif()
