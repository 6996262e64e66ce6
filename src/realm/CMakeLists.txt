spillway_folder(realm PUBLIC spillway_policy)
