spillway_folder(wamp PUBLIC spillway_base PRIVATE Boost::headers msgpackc-cxx simdjson::simdjson)
