// What TLS adds. The tests of the socket transport run over TLS too.
#include <doctest/doctest.h>
#include <unistd.h>

#include "socket_rig.hpp"
#include "support/certificates.hpp"
#include "support/waiting.hpp"
#include "transports/dial.hpp"

namespace spillway::transports {
namespace {

using namespace test;

std::string each_secure_url() {
  std::string url;
  SUBCASE("wss") { url = "wss://127.0.0.1:0"; }
  SUBCASE("tls") { url = "tls://127.0.0.1:0"; }
  return url;
}

ListenerSettings secured(const std::string& url, const TestCa::Files& files,
                         const std::string& client_ca = {}, bool require = false) {
  return {.url = *parse_url(url),
          .tls = *TlsContext::for_router({files.certificate, files.key, client_ca}, require)};
}

Expected<std::unique_ptr<ClientChannel>> dial_with(const Url& url, const TlsFiles& files) {
  return dial(url, Serializer::json, wait_deadline(), (*TlsContext::for_client(files)).get());
}

std::string refusal_of(const Url& url, const TlsFiles& files) {
  const auto channel = dial_with(url, files);
  return channel ? "connected" : channel.error().message;
}

policy::Credentials credentials_of_first(Server& server) {
  policy::Credentials credentials;
  server.with_first([&](Recorder& first) { credentials = *first.transport->info().credentials; });
  return credentials;
}

TEST_CASE("a dialed channel carries small and large messages over TLS in both directions") {
  Server server(each_secure_url(), {}, echo);
  const auto channel = dial_with(server.url(), {.ca = TestCa::shared().file()});
  REQUIRE(static_cast<bool>(channel));
  std::vector<std::string> sent;
  for (std::size_t i = 0; i < 500; ++i) {
    sent.push_back(letters(i % 100 == 7 ? 700'000 : i, i));
    REQUIRE((*channel)->send(Frame::copy_of(sent.back())));
  }
  std::vector<std::string> received;
  std::vector<FrameRef> frames;
  while (received.size() < sent.size() && (*channel)->receive(frames, wait_deadline())) {
    for (const FrameRef& frame : frames) received.emplace_back(frame->bytes());
  }
  CHECK((received == sent));
  (*channel)->close();
  CHECK(server.first_eventually([](Recorder& first) { return first.closed.has_value(); }));
}

TEST_CASE("a client refuses a router whose certificate does not prove its name") {
  TestCa& trusted = TestCa::shared();
  TestCa::Files files;
  std::string cause;
  TestCa stranger("Stranger");
  SUBCASE("another authority") {
    files = stranger.issue("router");
    cause = "unable to get local issuer certificate";
  }
  SUBCASE("another address") {
    files = trusted.issue("127.0.0.1", "DNS:localhost");
    cause = "IP address mismatch";
  }
  SUBCASE("expired") {
    files = trusted.issue("router", "IP:127.0.0.1", -60);
    cause = "certificate has expired";
  }
  const Server server(secured("tls://127.0.0.1:0", files));
  CHECK(contains(refusal_of(server.url(), {.ca = trusted.file()}), cause));
}

TEST_CASE("a host name is checked against the certificate, which a reload replaces") {
  TestCa& authority = TestCa::shared();
  Server server(secured("wss://localhost:0", authority.issue("router", "DNS:other.test")));
  CHECK(contains(refusal_of(server.url(), {.ca = authority.file()}), "hostname mismatch"));
  server.reconfigure(secured("wss://localhost:0", authority.issue("router", "DNS:localhost")));
  CHECK(refusal_of(server.url(), {.ca = authority.file()}) == "connected");
}

TEST_CASE("a connection outlives the certificate that it was made with") {
  Server server("tls://127.0.0.1:0", {}, echo);
  ByteClient client = ByteClient::connected(server.url());
  client.read_through(client.from_router("hello"));
  TestCa other("Other");
  server.reconfigure(secured("tls://127.0.0.1:0", other.issue("router")));
  client.send(client.to_router("again"));
  CHECK(client.read(9) == client.from_router("again"));
}

TEST_CASE("a client certificate is verified, and reported only then") {
  TestCa& authority = TestCa::shared();
  TestCa staff("Staff");
  const auto router = authority.issue("router");
  const auto as = [&](const TestCa::Files& files) {
    return TlsFiles{files.certificate, files.key, authority.file()};
  };
  const CapturedLog log;
  SUBCASE("shown") {
    Server server(secured("wss://127.0.0.1:0", router, staff.file(), true));
    const auto channel = dial_with(server.url(), as(staff.issue("Zoë, jr")));
    (*channel)->send(Frame::copy_of("hello"));
    const policy::Credentials credentials = credentials_of_first(server);
    CHECK(credentials.certificate_common_name == "Zoë, jr");
    CHECK(credentials.certificate_subject == "CN=Zoë\\, jr");
    CHECK(credentials.certificate_sha256.size() == 64);
  }
  SUBCASE("optional and absent") {
    Server server(secured("wss://127.0.0.1:0", router, staff.file()));
    const ByteClient client = ByteClient::connected(server.url());
    const policy::Credentials credentials = credentials_of_first(server);
    CHECK(credentials.tls);
    CHECK(credentials.certificate_sha256.empty());
    CHECK(credentials.tls_exporter.size() == 32);
  }
  SUBCASE("required and absent") {
    const Server server(secured("wss://127.0.0.1:0", router, staff.file(), true));
    CHECK(contains(refusal_of(server.url(), as({})), "certificate required"));
  }
  SUBCASE("from another authority") {
    const Server server(secured("tls://127.0.0.1:0", router, staff.file()));
    CHECK(contains(refusal_of(server.url(), as(authority.issue("eve"))), "unknown ca"));
  }
}

TEST_CASE("the end of TLS is noticed behind the last message, though the socket stays open") {
  Server server(each_secure_url());
  ByteClient client(server.url());
  client.handshake();
  client.send_and_end_tls(client.to_router("hello") + client.to_router("last"));
  REQUIRE(server.first_eventually([](Recorder& first) { return first.closed.has_value(); }));
  server.with_first([](Recorder& first) { CHECK(first.messages.back() == "last"); });
}

TEST_CASE("plain text on a TLS port, and the reverse, is refused with a line that says so") {
  const CapturedLog log;
  const auto logged_on = [&](const std::string& url, Scheme spoken, const std::string& line) {
    Server server(url);
    Url wrong = server.url();
    wrong.scheme = spoken;
    CHECK(refusal_of(wrong, {.ca = TestCa::shared().file()}) != "connected");
    return log.count(line);
  };
  CHECK(logged_on("wss://127.0.0.1:0", Scheme::ws, "plain text, but the port serves TLS") == 1);
  CHECK(logged_on("tls://127.0.0.1:0", Scheme::tcp, "plain text, but the port serves TLS") == 2);
  CHECK(logged_on("ws://127.0.0.1:0", Scheme::wss, "TLS, but the port serves plain ws") == 1);
  CHECK(logged_on("tcp://127.0.0.1:0", Scheme::tls, "TLS, but the port serves plain tcp") == 1);
}

TEST_CASE("a TLS handshake that stalls is closed without a reply") {
  const Server server("wss://127.0.0.1:0", {.hello_timeout = std::chrono::milliseconds(20)});
  Url plain = server.url();
  plain.scheme = Scheme::ws;
  ByteClient client(plain);
  client.send(octets({0x16, 3, 1}));
  CHECK(client.read_to_end().empty());
}

TEST_CASE("a file that cannot be used is named, with the cause") {
  using File = TlsFailure::File;
  const auto good = TestCa::shared().issue("router");
  const auto refused = [](const TlsFiles& files, File file, const std::string& cause) {
    const auto context = TlsContext::for_router(files, false);
    REQUIRE_FALSE(static_cast<bool>(context));
    CHECK(context.error().file == file);
    CHECK(contains(context.error().message, cause));
  };
  refused({good.certificate + "x", good.key}, File::certificate, "No such file");
  refused({good.key, good.key}, File::certificate, "expected a certificate in PEM");
  refused({good.certificate}, File::key, "expected the private key");
  refused({good.certificate, TestCa::shared().issue("other").key}, File::key, "mismatch");
  refused({good.certificate, good.key, good.key}, File::ca, "certificates of authorities");
}

TEST_CASE("a Unix socket's peer is known by its ids, and a plain TCP peer is not known") {
  Server unix_server("unix");
  const ByteClient local = ByteClient::connected(unix_server.url());
  const policy::Credentials credentials = credentials_of_first(unix_server);
  CHECK(credentials.uid == ::geteuid());
  CHECK(credentials.gid == ::getegid());
  CHECK(credentials.pid == static_cast<std::uint32_t>(::getpid()));
  CHECK_FALSE(credentials.tls);

  Server tcp_server("tcp://127.0.0.1:0");
  const ByteClient remote = ByteClient::connected(tcp_server.url());
  tcp_server.with_first([](Recorder& first) { CHECK_FALSE(first.transport->info().credentials); });
}

}  // namespace
}  // namespace spillway::transports
