# The Debian package: the program as a service. `cmake --install` leaves the service out, because
# its places do not follow the prefix.
set(service COMPONENT service EXCLUDE_FROM_ALL)
install(FILES spillway.toml DESTINATION /etc/spillway ${service})
install(FILES spillway.service DESTINATION /lib/systemd/system ${service})
install(FILES spillway.sysusers DESTINATION lib/sysusers.d RENAME spillway.conf ${service})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright ${service})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Spillway project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Routes WAMP events and calls over WebSocket and raw sockets.
The backlog of a slow subscriber spills to disk, and any loss is reported.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL runtime service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(SPILLWAY_CLUSTER)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS nats-server)
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
