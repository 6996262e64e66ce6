spillway_folder(cli PUBLIC spillway_router PRIVATE CLI11::CLI11)
spillway_optimise_lightly(spillway_cli)

add_executable(spillway main.cpp)
spillway_defaults(spillway)
target_link_libraries(spillway PRIVATE spillway_cli)
set_target_properties(spillway PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
