spillway_folder(router PUBLIC spillway_bridge spillway_client spillway_config PRIVATE spillway_console)
target_include_directories(spillway_router SYSTEM PRIVATE ${CONCURRENTQUEUE_INCLUDE_DIR})
target_compile_definitions(spillway_router PUBLIC $<BUILD_INTERFACE:SPILLWAY_VERSION="${PROJECT_VERSION}">)

# What an embedding program links: the public headers, and none of the internal ones.
add_library(spillway_public INTERFACE)
add_library(spillway::spillway ALIAS spillway_public)
target_compile_features(spillway_public INTERFACE cxx_std_20)
target_include_directories(spillway_public INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(spillway_public INTERFACE nlohmann_json::nlohmann_json
                                                $<LINK_ONLY:spillway_router>)
