// A certificate authority for tests, which writes PEM files to a scratch directory.
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "support/scratch_directory.hpp"

namespace spillway::test {

class TestCa {
 public:
  struct Files {
    std::string certificate;
    std::string key;
  };

  explicit TestCa(const std::string& name = "Test CA")
      : own_(make_unsigned(name, key_.get(), kDay)) {
    add_extension(own_.get(), NID_basic_constraints, "critical,CA:TRUE");
    file_ = sign(own_.get(), key_.get()).certificate;
  }

  // For tests that need no authority of their own.
  static TestCa& shared() {
    static TestCa authority;
    return authority;
  }

  const std::string& file() const { return file_; }

  // A negative lifetime makes one that has expired.
  Files issue(const std::string& common_name,
              const std::string& alternative_names = "DNS:localhost,IP:127.0.0.1",
              long lifetime_seconds = kDay) {
    const Key key = new_key();
    const Certificate certificate = make_unsigned(common_name, key.get(), lifetime_seconds);
    add_extension(certificate.get(), NID_subject_alt_name, alternative_names);
    return sign(certificate.get(), key.get());
  }

 private:
  using Key = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;
  using Certificate = std::unique_ptr<X509, void (*)(X509*)>;
  using File = std::unique_ptr<BIO, int (*)(BIO*)>;
  static constexpr long kDay = 86'400;

  static Key new_key() {
    return {EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  }

  Certificate make_unsigned(const std::string& common_name, EVP_PKEY* key, long lifetime_seconds) {
    Certificate certificate(X509_new(), X509_free);
    X509_set_version(certificate.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate.get()), ++serial_);
    X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -kDay);
    X509_gmtime_adj(X509_getm_notAfter(certificate.get()), lifetime_seconds);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate.get()), "CN", MBSTRING_UTF8,
                               reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                               0);
    X509_set_pubkey(certificate.get(), key);
    return certificate;
  }

  static void add_extension(X509* certificate, int kind, const std::string& value) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str());
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
  }

  Files sign(X509* certificate, EVP_PKEY* key) const {
    const std::string stem = directory_.path() / std::to_string(serial_);
    Files files{stem + ".crt", stem + ".key"};
    const File certificate_file(BIO_new_file(files.certificate.c_str(), "w"), BIO_free);
    const File key_file(BIO_new_file(files.key.c_str(), "w"), BIO_free);
    X509_set_issuer_name(certificate, X509_get_subject_name(own_.get()));
    if (X509_sign(certificate, key_.get(), EVP_sha256()) == 0 ||
        PEM_write_bio_X509(certificate_file.get(), certificate) != 1 ||
        PEM_write_bio_PrivateKey(key_file.get(), key, nullptr, nullptr, 0, nullptr, nullptr) != 1) {
      throw std::runtime_error("cannot make " + files.certificate);
    }
    return files;
  }

  ScratchDirectory directory_;
  long serial_ = 0;
  Key key_ = new_key();
  Certificate own_;
  std::string file_;
};

}  // namespace spillway::test
