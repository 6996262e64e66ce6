# The load generators that are written on the C++ client.
foreach(program clientload listenload)
  add_executable(${program} ${program}.cpp)
  spillway_defaults(${program})
  target_link_libraries(${program} PRIVATE spillway::spillway)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
