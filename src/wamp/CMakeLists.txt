spillway_folder(wamp PUBLIC nlohmann_json::nlohmann_json
                     PRIVATE Boost::headers msgpackc-cxx OpenSSL::Crypto simdjson::simdjson)
