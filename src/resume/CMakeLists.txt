spillway_folder(resume PUBLIC spillway_realm PRIVATE Boost::headers)
