// A TLS certificate, key and trust store, loaded and checked once. It is immutable, so any thread
// may use it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/expected.hpp"

struct ssl_ctx_st;

namespace spillway::transports {

// Paths of PEM files.
struct TlsFiles {
  std::string certificate;  // with its chain
  std::string key;          // empty: in the file of the certificate
  std::string ca;  // empty: a router asks for no certificate, and a client trusts the system's
};

struct TlsFailure {
  enum class File : std::uint8_t { certificate, key, ca };
  File file = File::certificate;
  std::string message;
};

class TlsContext {
 public:
  using Loaded = Expected<std::shared_ptr<const TlsContext>, TlsFailure>;

  static Loaded for_router(const TlsFiles& files, bool require_client_certificate);
  static Loaded for_client(const TlsFiles& files);

  TlsContext();

  ssl_ctx_st* native() const { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

}  // namespace spillway::transports
