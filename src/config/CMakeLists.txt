spillway_folder(config PUBLIC spillway_auth spillway_resume spillway_streams spillway_webhooks
                       PRIVATE tomlplusplus::tomlplusplus)
spillway_optimise_lightly(spillway_config)
if(SPILLWAY_CLUSTER)
  target_link_libraries(spillway_config PUBLIC spillway_cluster)
  target_compile_definitions(spillway_config PUBLIC SPILLWAY_CLUSTER)
endif()
