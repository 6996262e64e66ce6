#include <openssl/crypto.h>

#include "cli/command_line.hpp"

int main(int argc, char** argv) {
  // A thread of nats.c may still be releasing its TLS context as the process exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return spillway::cli::run_command_line(argc, argv);
}
