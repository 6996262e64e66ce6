spillway_folder(listen PUBLIC spillway_realm PRIVATE PkgConfig::RE2)
