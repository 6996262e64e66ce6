spillway_folder(store PUBLIC spillway_policy PRIVATE SQLite::SQLite3 Threads::Threads)
