spillway_folder(router PUBLIC spillway_client spillway_meta
                       PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
target_include_directories(spillway_router SYSTEM PRIVATE ${CONCURRENTQUEUE_INCLUDE_DIR})
target_compile_definitions(spillway_router PRIVATE SPILLWAY_VERSION="${PROJECT_VERSION}")
if(SPILLWAY_CLUSTER)
  target_link_libraries(spillway_router PUBLIC spillway_cluster)
  target_compile_definitions(spillway_router PUBLIC SPILLWAY_CLUSTER)
endif()

# What an embedding program links: the public headers, and none of the internal ones.
add_library(spillway_public INTERFACE)
add_library(spillway::spillway ALIAS spillway_public)
target_compile_features(spillway_public INTERFACE cxx_std_20)
target_include_directories(spillway_public INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(spillway_public INTERFACE nlohmann_json::nlohmann_json
                                                $<LINK_ONLY:spillway_router>)

add_executable(spillway main.cpp)
spillway_defaults(spillway)
target_link_libraries(spillway PRIVATE spillway_router)
set_target_properties(spillway PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
