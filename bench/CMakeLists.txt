# The load generators share no code with the router, so that they favour no server.
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
file(GLOB sources CONFIGURE_DEPENDS wampload/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(wampload_parts STATIC ${sources})
spillway_defaults(wampload_parts)
target_link_libraries(wampload_parts PUBLIC nlohmann_json::nlohmann_json OpenSSL::SSL Threads::Threads
                                     PRIVATE PkgConfig::DEFLATE)

add_executable(wampload wampload/main.cpp)
spillway_defaults(wampload)
target_link_libraries(wampload PRIVATE wampload_parts)

spillway_add_subdirectories()
