#include <doctest/doctest.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::nats {
namespace {

std::string url_base64(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// NATS writes a key in base32, after letters for its role and before a CRC.
std::string key_text(std::string bytes) {
  const auto crc = boost::crc<16, 0x1021, 0, 0, false, false>(bytes.data(), bytes.size());
  bytes += {static_cast<char>(crc & 0xff), static_cast<char>(crc >> 8)};
  const std::size_t bits = 8 * bytes.size();
  bytes += '\0';
  std::string text;
  for (std::size_t bit = 0; bit < bits; bit += 5) {
    const int pair = static_cast<std::uint8_t>(bytes[bit / 8]) << 8 |
                     static_cast<std::uint8_t>(bytes[bit / 8 + 1]);
    text += "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[(pair >> (11 - bit % 8)) & 31];
  }
  return text;
}

class NatsKey {
 public:
  explicit NatsKey(char role) : role_((role - 'A') << 3) {}

  std::string id() const {
    std::array<unsigned char, 32> raw{};
    std::size_t size = raw.size();
    EVP_PKEY_get_raw_public_key(key_.get(), raw.data(), &size);
    return key_text(static_cast<char>(role_) + std::string(raw.begin(), raw.end()));
  }

  std::string seed() const {
    const std::string start{static_cast<char>(('S' - 'A') << 3 | role_ >> 5),
                            static_cast<char>((role_ & 31) << 3)};
    return key_text(start + secret_);
  }

  std::string issue(const NatsKey& to, const std::string& type, Value claims) const {
    claims.update({{"type", type}, {"version", 2}});
    const Value body{{"iss", id()}, {"sub", to.id()}, {"nats", claims}};
    const std::string text =
        url_base64(R"({"typ":"JWT","alg":"ed25519-nkey"})") + "." + url_base64(body.dump());
    std::array<unsigned char, 64> signature{};
    std::size_t size = signature.size();
    EVP_MD_CTX* context = EVP_MD_CTX_new();
    EVP_DigestSignInit(context, nullptr, nullptr, nullptr, key_.get());
    EVP_DigestSign(context, signature.data(), &size, bytes_of(text), text.size());
    EVP_MD_CTX_free(context);
    return text + "." + url_base64(std::string(signature.begin(), signature.end()));
  }

 private:
  static const unsigned char* bytes_of(const std::string& text) {
    return reinterpret_cast<const unsigned char*>(text.data());
  }

  int role_;
  std::string secret_ = crypto::random_bytes(32);
  std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key_{
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, bytes_of(secret_), secret_.size()),
      EVP_PKEY_free};
};

TEST_CASE("a creds file works with either line ending, and is refused with the wrong seed") {
  const NatsKey owner('O');
  const NatsKey account('A');
  const NatsKey user('U');
  const Value limits{{"conn", -1}, {"subs", -1}, {"data", -1}, {"payload", -1}};
  const test::NatsServers servers(
      1,
      "operator: \"" + owner.issue(owner, "operator", Value::object()) +
          "\"\nresolver: MEMORY\nresolver_preload { " + account.id() + ": \"" +
          owner.issue(account, "account", {{"limits", limits}}) + "\" }",
      false);
  const test::ScratchDirectory directory;
  test::RealTimeLoop loop;
  const auto logs_in = [&](const NatsKey& key, const std::string& end) {
    const Settings settings{.nats = {servers.url()}, .credentials = directory.path() / "creds"};
    std::ofstream(settings.credentials)
        << "-----BEGIN NATS USER JWT-----" << end << account.issue(user, "user", limits) << end
        << "------END NATS USER JWT------" << end << end << "-----BEGIN USER NKEY SEED-----" << end
        << key.seed() << end << "------END USER NKEY SEED------" << end;
    const auto bus = nats::connect(settings, "test", loop.timers, loop.poster());
    loop.run_until(
        [&] { return !bus->error() || bus->error()->kind == ClusterError::Kind::refused; });
    return !bus->error();
  };
  CHECK(logs_in(user, "\n"));
  CHECK(logs_in(user, "\r\n"));
  CHECK_FALSE(logs_in(NatsKey('U'), "\n"));
}

}  // namespace
}  // namespace spillway::cluster::nats
