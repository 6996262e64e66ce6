spillway_folder(cluster PUBLIC spillway_listen spillway_resume spillway_store spillway_transports
                        PRIVATE OpenSSL::SSL PkgConfig::NATS)
