# `cmake --install`: the program, and the package that find_package(spillway) finds.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS spillway COMPONENT runtime)
install(FILES README.md LICENSE TYPE DOC COMPONENT runtime)
install(DIRECTORY docs examples TYPE DOC COMPONENT runtime PATTERN __pycache__ EXCLUDE)

# The libraries are static, so a program links what they link. It needs none of what is only
# headers, which no public header includes.
list(TRANSFORM spillway_folders PREPEND spillway_ OUTPUT_VARIABLE spillway_libraries)
list(REMOVE_ITEM spillway_libraries spillway_cli)
foreach(library IN LISTS spillway_libraries)
  get_property(links TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM links REPLACE "^(.+)$" "$<BUILD_INTERFACE:\\1>"
       REGEX "Boost::headers|msgpackc-cxx")
  set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
endforeach()
set_target_properties(spillway_public PROPERTIES EXPORT_NAME spillway
                      INTERFACE_INCLUDE_DIRECTORIES $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

install(TARGETS ${spillway_libraries} EXPORT spillway
        ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/spillway COMPONENT development)
install(TARGETS spillway_public EXPORT spillway INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/spillway TYPE INCLUDE COMPONENT development)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/spillway)
install(EXPORT spillway NAMESPACE spillway:: FILE spillway-targets.cmake
        DESTINATION ${package_directory} COMPONENT development)
configure_file(cmake/spillway-config.cmake.in package/spillway-config.cmake @ONLY)
write_basic_package_version_file(package/spillway-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_directory}
        COMPONENT development)
