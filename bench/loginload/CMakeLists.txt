add_executable(loginload main.cpp)
spillway_defaults(loginload)
target_link_libraries(loginload PRIVATE wampload_parts)
