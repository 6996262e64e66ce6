spillway_folder(auth PUBLIC spillway_realm PRIVATE PkgConfig::RHONABWY)
