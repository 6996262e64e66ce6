#include "transports/tls/tls_session.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <new>
#include <utility>

#include "base/crypto.hpp"

namespace spillway::transports {
namespace {

// A handshake has about six. After it, each KeyUpdate or attempt to renegotiate is one, and costs
// far more than data of its size.
constexpr int kMaxHandshakeMessagesPerRead = 32;

TlsSession::BioBuffers& buffers_of(BIO* bio) {
  return *static_cast<TlsSession::BioBuffers*>(BIO_get_data(bio));
}

int bio_read(BIO* bio, char* out, std::size_t room, std::size_t* count) {
  std::string_view& input = buffers_of(bio).input;
  BIO_clear_retry_flags(bio);
  *count = input.copy(out, room);
  input.remove_prefix(*count);
  if (*count == 0) BIO_set_retry_read(bio);
  return *count == 0 ? 0 : 1;
}

int bio_write(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) {
  buffers_of(bio).output.append(bytes, size);
  *count = size;
  return 1;
}

long bio_control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
  return command == BIO_CTRL_FLUSH ? 1 : 0;
}

void count_handshake_message(int is_sent, int /*version*/, int type, const void* /*bytes*/,
                             std::size_t /*size*/, SSL* ssl, void* /*argument*/) {
  if (is_sent != 0 || type != SSL3_RT_HANDSHAKE) return;
  TlsSession::BioBuffers& buffers = buffers_of(SSL_get_rbio(ssl));
  if (++buffers.handshake_messages > kMaxHandshakeMessagesPerRead) buffers.input = {};
}

// Never freed: a static Router may outlive any other static.
const BIO_METHOD* bio_method() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "spillway");
    if (method == nullptr) throw std::bad_alloc();
    BIO_meth_set_read_ex(method, bio_read);
    BIO_meth_set_write_ex(method, bio_write);
    BIO_meth_set_ctrl(method, bio_control);
    return method;
  }();
  return kMethod;
}

std::string text_of(const X509_NAME* name) {
  const std::unique_ptr<BIO, int (*)(BIO*)> text(BIO_new(BIO_s_mem()), BIO_free);
  if (!text) throw std::bad_alloc();
  X509_NAME_print_ex(text.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return {bytes, bytes + size};
}

// Returns an empty string unless there is exactly one common name, because several are ambiguous.
std::string common_name_in(const X509_NAME* name) {
  const int index = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
  if (index < 0 || X509_NAME_get_index_by_NID(name, NID_commonName, index) >= 0) return {};
  unsigned char* utf8 = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)));
  if (size < 0) return {};
  std::string text(utf8, utf8 + size);
  OPENSSL_free(utf8);
  return text;
}

std::string fingerprint_of(const X509* certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  X509_digest(certificate, EVP_sha256(), digest.data(), &size);
  return crypto::to_hex({reinterpret_cast<const char*>(digest.data()), size});
}

// RFC 5929: the first Finished message, which in a full handshake is the client's.
std::string unique_binding_of(const SSL* ssl) {
  if (SSL_version(ssl) != TLS1_2_VERSION) return {};
  std::array<char, EVP_MAX_MD_SIZE> finished{};
  return {finished.data(), SSL_get_peer_finished(ssl, finished.data(), finished.size())};
}

// RFC 9266.
std::string exporter_binding_of(SSL* ssl) {
  if (SSL_version(ssl) == TLS1_2_VERSION && SSL_get_extms_support(ssl) != 1) return {};
  constexpr std::string_view kLabel = "EXPORTER-Channel-Binding";
  std::array<unsigned char, 32> material{};
  const int exported = SSL_export_keying_material(ssl, material.data(), material.size(),
                                                  kLabel.data(), kLabel.size(), nullptr, 0, 1);
  return exported == 1 ? std::string(material.begin(), material.end()) : std::string();
}

}  // namespace

TlsSession::TlsSession(const TlsContext& context) : ssl_(SSL_new(context.native()), SSL_free) {
  BIO* bio = ssl_ ? BIO_new(bio_method()) : nullptr;
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &buffers_);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_msg_callback(ssl_.get(), count_handshake_message);
  SSL_set_accept_state(ssl_.get());
}

TlsSession::TlsSession(const TlsContext& context, const std::string& host) : TlsSession(context) {
  SSL* ssl = ssl_.get();
  SSL_set_connect_state(ssl);
  const std::string without_zone = host.substr(0, host.find('%'));
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), without_zone.c_str()) == 1) return;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (SSL_set1_host(ssl, host.c_str()) != 1 || SSL_set_tlsext_host_name(ssl, host.c_str()) != 1) {
    fail();
  }
}

std::size_t TlsSession::decrypt(std::string_view received, std::span<char> plain) {
  if (input_has_ended_) return 0;
  ERR_clear_error();  // the embedding program may have left errors queued
  buffers_.input = received;
  buffers_.handshake_messages = 0;
  std::size_t size = 0;
  std::size_t count = 0;
  while (SSL_read_ex(ssl_.get(), plain.data() + size, plain.size() - size, &count) == 1) {
    size += count;
  }
  buffers_.input = {};
  is_established_ = is_established_ || size > 0 || SSL_is_init_finished(ssl_.get()) == 1;
  const int outcome = SSL_get_error(ssl_.get(), 0);
  if (outcome == SSL_ERROR_ZERO_RETURN) {
    input_has_ended_ = true;
  } else if (outcome != SSL_ERROR_WANT_READ) {
    fail();
  } else if (buffers_.handshake_messages > kMaxHandshakeMessagesPerRead) {
    failure_ = "too many key updates or renegotiations came at once";
    input_has_ended_ = true;
  }
  return size;
}

bool TlsSession::encrypt(std::string_view plain) {
  if (!is_established_ || is_closed_ || failure_ != nullptr) return false;
  ERR_clear_error();
  std::size_t count = 0;
  if (SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &count) != 1) fail();
  return failure_ == nullptr;
}

void TlsSession::close() {
  if (std::exchange(is_closed_, true) || !is_established_ || failure_ != nullptr) return;
  SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

void TlsSession::fail() {
  const long verify_result = SSL_get_verify_result(ssl_.get());
  const unsigned long error = ERR_peek_error();
  const int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
  if (reason == SSL_R_WRONG_VERSION_NUMBER) fault_ = TlsFault::not_tls;
  if (reason >= SSL_AD_REASON_OFFSET) fault_ = TlsFault::alert_received;
  if (verify_result != X509_V_OK) fault_ = TlsFault::untrusted_certificate;
  failure_ = verify_result == X509_V_OK ? ERR_reason_error_string(error)
                                        : X509_verify_cert_error_string(verify_result);
  if (failure_ == nullptr) failure_ = "OpenSSL gives no reason";
  input_has_ended_ = true;
  ERR_clear_error();
}

policy::Credentials TlsSession::credentials() const {
  policy::Credentials credentials{.tls = true,
                                  .tls_unique = unique_binding_of(ssl_.get()),
                                  .tls_exporter = exporter_binding_of(ssl_.get())};
  const X509* certificate = SSL_get0_peer_certificate(ssl_.get());
  if (certificate != nullptr && SSL_get_verify_result(ssl_.get()) == X509_V_OK) {
    credentials.certificate_subject = text_of(X509_get_subject_name(certificate));
    credentials.certificate_common_name = common_name_in(X509_get_subject_name(certificate));
    credentials.certificate_sha256 = fingerprint_of(certificate);
  }
  return credentials;
}

}  // namespace spillway::transports
