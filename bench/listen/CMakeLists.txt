add_executable(listenload main.cpp)
spillway_defaults(listenload)
target_link_libraries(listenload PRIVATE spillway::spillway)
set_target_properties(listenload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
