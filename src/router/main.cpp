#include <openssl/crypto.h>

#include "router/command_line.hpp"

int main(int argc, char** argv) {
  // A thread of nats.c may still be releasing its TLS context as the process exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return spillway::router::run_command_line(argc, argv);
}
