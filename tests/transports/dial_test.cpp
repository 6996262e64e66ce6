// The client's socket channels, against a server that the test scripts byte by byte.
#include "transports/dial.hpp"

#include <doctest/doctest.h>
#include <netinet/in.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>

#include "support/scratch_directory.hpp"
#include "support/waiting.hpp"

namespace spillway::transports {
namespace {

using namespace std::string_literals;
using Dialed = Expected<std::unique_ptr<ClientChannel>>;

class ScriptedServer {
 public:
  ScriptedServer() {
    const timeval timeout{.tv_sec = test::kWaitTimeout.count()};
    ::setsockopt(listener_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(::bind(listener_, reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(::listen(listener_, 1) == 0);
    REQUIRE(::getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size) == 0);
    port_ = ntohs(address.sin_port);
  }
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer() {
    hang_up();
    ::close(listener_);
  }

  Url url(Scheme scheme) const { return {scheme, "127.0.0.1", port_}; }

  Dialed answer_raw(const std::string& handshake) {
    auto dialed = accept(Scheme::tcp);
    CHECK(read(4) == "\x7f\xf1\0\0"s);
    write(handshake);
    return dialed.get();
  }

  Dialed answer_websocket(const std::string& subprotocol) {
    auto dialed = accept(Scheme::ws);
    std::string request;
    while (!request.ends_with("\r\n\r\n")) request += read(1);
    CHECK(request.find("Sec-WebSocket-Protocol: wamp.2.json\r\n") != std::string::npos);
    const std::string field = "Sec-WebSocket-Key: ";
    write(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
        "Sec-WebSocket-Protocol: " +
        subprotocol + "\r\nSec-WebSocket-Accept: " +
        proof_of(request.substr(request.find(field) + field.size(), 24)) + "\r\n\r\n");
    return dialed.get();
  }

  std::string read(std::size_t size) const {
    std::string bytes(size, '\0');
    if (::recv(peer_, bytes.data(), size, MSG_WAITALL) != static_cast<ssize_t>(size)) {
      throw std::runtime_error("the client sent too little");
    }
    return bytes;
  }

  void write(const std::string& bytes) const {
    REQUIRE(::send(peer_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
  }

  void hang_up() {
    if (peer_ >= 0) ::close(std::exchange(peer_, -1));
  }

 private:
  std::future<Dialed> accept(Scheme scheme) {
    auto dialed = std::async(std::launch::async, [target = url(scheme)] {
      return dial(target, Serializer::json, test::wait_deadline());
    });
    peer_ = ::accept(listener_, nullptr, nullptr);
    return dialed;
  }

  static std::string proof_of(const std::string& key) {
    const std::string text = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
    SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
    std::array<char, 32> base64{};
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()), digest.data(), digest.size());
    return base64.data();
  }

  int listener_ = ::socket(AF_INET, SOCK_STREAM, 0);
  int peer_ = -1;
  std::uint16_t port_ = 0;
};

std::string receive_all(ClientChannel& channel) {
  std::string text;
  std::vector<FrameRef> frames;
  while (channel.receive(frames, test::wait_deadline()) && !frames.empty()) {
    for (const FrameRef& frame : frames) text.append(frame->bytes()).append(";");
  }
  return text;
}

TEST_CASE("a dialed raw socket learns the router's limit, and answers a ping while nobody reads") {
  ScriptedServer server;
  const Dialed channel = server.answer_raw("\x7f\x11\0\0"s);
  REQUIRE(channel);
  CHECK((*channel)->max_message() == 1024);
  for (const char byte : "\0\0\0\2hi\1\0\0\4ping\0\0\0\3you"s) server.write({byte});
  CHECK(server.read(8) == "\2\0\0\4ping"s);
  server.hang_up();
  CHECK(receive_all(**channel) == "hi;you;");
  CHECK((*channel)->close_cause() == "the router closed the connection");
}

TEST_CASE("a dialed raw socket hands over what came before a malformed frame") {
  ScriptedServer server;
  const Dialed channel = server.answer_raw("\x7f\xf1\0\0"s);
  server.write("\0\0\0\2hi\7\0\0\0"s);
  CHECK(receive_all(**channel) == "hi;");
  CHECK((*channel)->close_cause() == "the router broke the framing: a frame has a reserved type");
}

TEST_CASE("a dialed channel sends everything that came before close") {
  constexpr std::size_t kCount = 5000;
  ScriptedServer server;
  Dialed channel = server.answer_raw("\x7f\xf1\0\0"s);
  const auto sender = std::async(std::launch::async, [&] {
    for (std::size_t i = 0; i < kCount; ++i) (*channel)->send(Frame::copy_of("ab"));
    channel->reset();
  });
  CHECK(server.read(6 * kCount).ends_with("\0\0\0\2ab"s));
  CHECK_THROWS(server.read(1));
  server.hang_up();
}

TEST_CASE("a dialed WebSocket answers a ping while nobody reads, and reports the close code") {
  ScriptedServer server;
  const Dialed channel = server.answer_websocket("wamp.2.json");
  REQUIRE(channel);
  server.write("\x81\2hi\x89\0"s);
  CHECK(server.read(6).starts_with("\x8a\x80"));
  server.write("\x88\5\x03\xf1\x62ig"s);
  CHECK(receive_all(**channel) == "hi;");
  CHECK((*channel)->close_cause().find("1009") != std::string::npos);
}

TEST_CASE("dialing fails with the address and the cause") {
  ScriptedServer server;
  const auto fails_with = [](const Dialed& dialed, const std::string& words) {
    REQUIRE_FALSE(dialed);
    INFO(dialed.error().message);
    CHECK(dialed.error().message.find(words) != std::string::npos);
  };
  SUBCASE("a full router") { fails_with(server.answer_raw("\x7f\x40\0\0"s), "limit of conn"); }
  SUBCASE("another protocol") { fails_with(server.answer_raw("HTTP"), "not a WAMP raw socket"); }
  SUBCASE("another subprotocol") { fails_with(server.answer_websocket("chat"), "wamp.2.json"); }
  SUBCASE("silence") {
    for (const Scheme scheme : {Scheme::tcp, Scheme::ws}) {
      const Instant soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
      fails_with(dial(server.url(scheme), Serializer::json, soon), "timed out");
    }
  }
  SUBCASE("no such socket") {
    const test::ScratchDirectory directory;
    const Url url{.scheme = Scheme::unix_socket, .path = directory.path() / "absent"};
    fails_with(dial(url, Serializer::json, test::wait_deadline()), url.path + ": No such file");
  }
}

}  // namespace
}  // namespace spillway::transports
