# The console's files, and the chart library that it uses, become one generated source.
find_file(SPILLWAY_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, as in Debian's libjs-chart.js")
file(GLOB_RECURSE files CONFIGURE_DEPENDS *.css *.html *.js *.svg)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/console_files.cpp)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${files};${SPILLWAY_CHART_JS}" -DOUTPUT=${generated}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${files} ${SPILLWAY_CHART_JS} embed.cmake
  COMMENT "Embedding the console" VERBATIM)

spillway_folder(console)
target_sources(spillway_console PRIVATE ${generated})
set_target_properties(spillway_console PROPERTIES UNITY_BUILD OFF)
