add_executable(clientload main.cpp)
spillway_defaults(clientload)
target_link_libraries(clientload PRIVATE spillway::spillway)
set_target_properties(clientload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
