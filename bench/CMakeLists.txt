# The load generator shares no code with the router, so that it favours no server.
file(GLOB sources CONFIGURE_DEPENDS wampload/*.cpp)
add_executable(wampload ${sources})
spillway_defaults(wampload)

spillway_add_subdirectories()
