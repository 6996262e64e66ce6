spillway_folder(router PUBLIC spillway_client spillway_meta
                       PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
target_include_directories(spillway_router SYSTEM PRIVATE ${CONCURRENTQUEUE_INCLUDE_DIR})
target_compile_definitions(spillway_router PRIVATE SPILLWAY_VERSION="${PROJECT_VERSION}")

# The console's files, and the chart library that it uses, become one generated source.
find_file(SPILLWAY_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, as in Debian's libjs-chart.js")
file(GLOB console_files CONFIGURE_DEPENDS console/*.css console/*.html console/*.js console/*.svg)
set(console_source ${CMAKE_CURRENT_BINARY_DIR}/console_files.cpp)
add_custom_command(
  OUTPUT ${console_source}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${console_files};${SPILLWAY_CHART_JS}"
          -DOUTPUT=${console_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_console.cmake
  DEPENDS ${console_files} ${SPILLWAY_CHART_JS} embed_console.cmake
  COMMENT "Embedding the console" VERBATIM)
target_sources(spillway_router PRIVATE ${console_source})
set_source_files_properties(${console_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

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
