spillway_folder(store PUBLIC spillway_policy PRIVATE Threads::Threads)
