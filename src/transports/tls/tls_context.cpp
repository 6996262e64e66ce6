#include "transports/tls/tls_context.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <new>
#include <optional>

#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace spillway::transports {
namespace {

using File = TlsFailure::File;

// Describes the oldest error in the thread's OpenSSL error queue, which is the cause, and clears
// the queue.
std::string take_error_message(std::string_view expected) {
  const unsigned long error = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return errno_text(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return fmt::format("expected {} ({})", expected, reason != nullptr ? reason : "found none");
}

TlsFailure cannot_use(File file, const std::string& path, std::string_view expected) {
  return {file, fmt::format("cannot use {}: {}", path, take_error_message(expected))};
}

std::optional<TlsFailure> load_identity(SSL_CTX* context, const TlsFiles& files) {
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1) {
    return cannot_use(File::certificate, files.certificate, "a certificate in PEM");
  }
  const X509* certificate = SSL_CTX_get0_certificate(context);
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) {
    spdlog::warn("the certificate in {} has expired", files.certificate);
  }
  const std::string& key = files.key.empty() ? files.certificate : files.key;
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return cannot_use(File::key, key,
                      "the private key of " + files.certificate + ", in PEM with no passphrase");
  }
  return std::nullopt;
}

std::optional<TlsFailure> load_authorities(SSL_CTX* context, const std::string& path) {
  if (SSL_CTX_load_verify_file(context, path.c_str()) == 1) return std::nullopt;
  return cannot_use(File::ca, path, "the certificates of authorities, in PEM");
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  if (!context_) throw std::bad_alloc();
  ERR_clear_error();
  SSL_CTX_set_min_proto_version(native(), TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(native(), "ECDHE+AESGCM:ECDHE+CHACHA20");  // for TLS 1.2
  // Disable resumption, so that every connection's certificate is verified under the current
  // settings.
  SSL_CTX_set_options(native(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(native(), 0);
  // The chain that is sent is the one in the file, whichever authorities are trusted.
  SSL_CTX_set_mode(native(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // Fail on an encrypted key. By default OpenSSL would prompt the terminal for a passphrase.
  SSL_CTX_set_default_passwd_cb(native(), [](char*, int, int, void*) { return -1; });
}

TlsContext::Loaded TlsContext::for_router(const TlsFiles& files, bool require_client_certificate) {
  auto loaded = std::make_shared<const TlsContext>();
  SSL_CTX* context = loaded->native();
  if (auto failure = load_identity(context, files)) return std::move(*failure);
  if (files.ca.empty()) return loaded;

  if (auto failure = load_authorities(context, files.ca)) return std::move(*failure);
  // The names let a browser offer the certificates that fit.
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(files.ca.c_str()));
  const int if_absent = require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | if_absent, nullptr);
  return loaded;
}

TlsContext::Loaded TlsContext::for_client(const TlsFiles& files) {
  auto loaded = std::make_shared<const TlsContext>();
  SSL_CTX* context = loaded->native();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (files.ca.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (auto failure = load_authorities(context, files.ca)) {
    return std::move(*failure);
  }
  if (!files.certificate.empty()) {
    if (auto failure = load_identity(context, files)) return std::move(*failure);
  } else if (!files.key.empty()) {
    return TlsFailure{File::certificate, "a key needs its certificate"};
  }
  return loaded;
}

}  // namespace spillway::transports
