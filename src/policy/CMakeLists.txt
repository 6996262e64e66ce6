spillway_folder(policy PUBLIC spillway_wamp spdlog::spdlog PRIVATE OpenSSL::Crypto)
