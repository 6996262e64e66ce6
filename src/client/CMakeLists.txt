spillway_folder(client PUBLIC spillway_transports PRIVATE OpenSSL::Crypto)
