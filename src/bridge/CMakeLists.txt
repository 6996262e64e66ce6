spillway_folder(bridge PUBLIC spillway_realm spillway_transports PRIVATE OpenSSL::Crypto)
