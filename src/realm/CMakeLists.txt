spillway_folder(realm PUBLIC spillway_policy PRIVATE PkgConfig::RE2)
