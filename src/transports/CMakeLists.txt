spillway_folder(transports PUBLIC spillway_policy Boost::headers Threads::Threads
                           PRIVATE OpenSSL::SSL PkgConfig::CURL PkgConfig::ZLIB)
