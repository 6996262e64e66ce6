#include <doctest/doctest.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "base/crypto.hpp"
#include "base/descriptor.hpp"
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
    return key_text(static_cast<char>(role_) + crypto::ed25519_public_key(secret_));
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
    return text + "." + url_base64(sign(text));
  }

  std::string sign(std::string_view text) const { return crypto::sign_ed25519(secret_, text); }

 private:
  int role_;
  std::string secret_ = crypto::random_bytes(32);
};

void write_creds(const Settings& settings, const std::string& jwt, const NatsKey& key,
                 const std::string& end) {
  std::ofstream(settings.credentials)
      << "-----BEGIN NATS USER JWT-----" << end << jwt << end << "------END NATS USER JWT------"
      << end << end << "-----BEGIN USER NKEY SEED-----" << end << key.seed() << end
      << "------END USER NKEY SEED------" << end;
}

// Greets like a nats-server, whose own nonces a test cannot choose.
class NonceServer {
 public:
  NonceServer() {
    const timeval timeout{std::chrono::seconds(test::kWaitTimeout).count(), 0};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    auto* const address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    REQUIRE(::bind(socket_.get(), address, size) == 0);
    REQUIRE(::listen(socket_.get(), 8) == 0);
    REQUIRE(::getsockname(socket_.get(), address, &size) == 0);
  }

  std::string url() const { return "nats://127.0.0.1:" + std::to_string(ntohs(address_.sin_port)); }

  // The next client's first line, which is empty if it hangs up.
  std::string reply_to(const std::string& nonce) const {
    const Descriptor client(::accept(socket_.get(), nullptr, nullptr));
    REQUIRE(client.get() >= 0);
    const std::string info = "INFO " + Value{{"nonce", nonce}}.dump() + "\r\n";
    ::send(client.get(), info.data(), info.size(), MSG_NOSIGNAL);
    std::string line;
    for (char c = 0; ::recv(client.get(), &c, 1, 0) == 1 && c != '\n';) line += c;
    return line;
  }

 private:
  Descriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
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
    write_creds(settings, account.issue(user, "user", limits), key, end);
    const auto bus = nats::connect(settings, "test", loop.timers, loop.poster());
    loop.run_until(
        [&] { return !bus->error() || bus->error()->kind == ClusterError::Kind::refused; });
    return !bus->error();
  };
  CHECK(logs_in(user, "\n"));
  CHECK(logs_in(user, "\r\n"));
  CHECK_FALSE(logs_in(NatsKey('U'), "\n"));
}

TEST_CASE(
    "a login whose signature begins with a zero byte starts again, and is not sent unsigned") {
  const NatsKey user('U');
  const auto find_nonce = [&](bool gives_zero) {
    for (int number = 0;; ++number) {
      std::string nonce = std::to_string(number);
      if ((user.sign(nonce).front() == 0) == gives_zero) return nonce;
    }
  };
  const std::string bad = find_nonce(true);
  const std::string good = find_nonce(false);
  const NonceServer server;
  const test::ScratchDirectory directory;
  const Settings settings{.nats = {server.url()}, .credentials = directory.path() / "creds"};
  write_creds(settings, "jwt", user, "\n");
  test::RealTimeLoop loop;
  const auto bus = nats::connect(settings, "test", loop.timers, loop.poster());

  CHECK(server.reply_to(bad).empty());
  loop.run_until([&] { return bus->error()->message.find("starts again") != std::string::npos; });
  CHECK(bus->error()->kind == ClusterError::Kind::unreachable);
  CHECK(server.reply_to(good).find(url_base64(user.sign(good))) != std::string::npos);
}

}  // namespace
}  // namespace spillway::cluster::nats
