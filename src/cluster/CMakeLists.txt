spillway_folder(cluster PUBLIC spillway_realm spillway_store PRIVATE PkgConfig::NATS)
