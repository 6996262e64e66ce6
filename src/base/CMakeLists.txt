spillway_folder(base PUBLIC nlohmann_json::nlohmann_json spdlog::spdlog
                     PRIVATE OpenSSL::Crypto PkgConfig::XXHASH simdjson::simdjson)
