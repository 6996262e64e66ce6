# The examples use only the public API.
function(spillway_example name expected_output)
  add_executable(${name} ${name}.cpp)
  spillway_defaults(${name})
  target_link_libraries(${name} PRIVATE spillway::spillway)
  if(SPILLWAY_TESTS)
    add_test(NAME example_${name} COMMAND ${name})
    set_tests_properties(example_${name} PROPERTIES TIMEOUT 60
                         PASS_REGULAR_EXPRESSION "${expected_output}")
  endif()
endfunction()

spillway_example(embedded_router "greetings: hello\n2 \\+ 3 = 5")
spillway_example(slow_client_admin "the laggard's session ended: wamp.close.killed")
spillway_example(resync_on_gap "missed [0-9]+ events.*the replica matches the source")

spillway_add_subdirectories()
