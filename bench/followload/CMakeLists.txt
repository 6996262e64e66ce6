add_executable(followload main.cpp)
spillway_defaults(followload)
target_link_libraries(followload PRIVATE wampload_parts)
