# tests/stock/test_demo.py runs it.
add_executable(demo demo.cpp)
spillway_defaults(demo)
target_link_libraries(demo PRIVATE spillway::spillway)
