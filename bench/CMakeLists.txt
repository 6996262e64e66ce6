# The load generator shares no code with the router, so that it favours no server.
file(GLOB sources CONFIGURE_DEPENDS wampload/*.cpp)
add_executable(wampload ${sources})
spillway_defaults(wampload)
target_link_libraries(wampload PRIVATE Threads::Threads)

spillway_add_subdirectories()
