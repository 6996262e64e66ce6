#include <doctest/doctest.h>

#include <array>
#include <csignal>

#include "cluster/nats/tls_tunnel.hpp"
#include "support/certificates.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::nats {
namespace {

using namespace std::chrono_literals;

const sighandler_t kSigpipeAtStart = [] {
  struct sigaction action {};
  ::sigaction(SIGPIPE, nullptr, &action);
  return action.sa_handler;
}();

struct RequestResult {
  std::string data;
  Headers headers;
  std::optional<ClusterError> error;
};

struct BusRig : test::RealTimeLoop {
  RequestResult ask(Bus& bus, const std::string& subject, const std::string& data = {},
                    const Headers& headers = {}, Duration timeout = test::kWaitTimeout) {
    std::optional<RequestResult> received;
    bus.request(subject, data, headers, timeout,
                [&](Expected<const BusMessage*, ClusterError> reply) {
                  received = reply ? RequestResult{std::string((*reply)->data), (*reply)->headers}
                                   : RequestResult{.error = reply.error()};
                });
    CHECK_FALSE(received);
    run_until([&] { return received.has_value(); });
    return *received;
  }

  static auto echo(Bus& bus) {
    return bus.subscribe("echo", [&bus](const BusMessage& message) {
      std::string text(message.data);
      for (const auto& [name, value] : message.headers) text.append(name).append(value);
      bus.publish(std::string(message.reply), text);
    });
  }

  void check_works(const Settings& settings) {
    const auto bus = connect(settings);
    const auto service = echo(*bus);
    const std::string large(900'000, 'x');
    CHECK(ask(*bus, "echo", large).data.size() == large.size());
  }

  std::string refusal(const Settings& settings) {
    const auto bus = nats::connect(settings, "test", timers, poster());
    run_until([&] { return !bus->error() || bus->error()->kind == ClusterError::Kind::refused; });
    return bus->error() ? bus->error()->message : "connected";
  }

  std::string config_error(const Settings& settings) {
    try {
      nats::connect(settings, "test", timers, poster());
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "none";
  }
};

bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE_FIXTURE(BusRig, "a request gets its reply, or an error that says why not") {
  const test::NatsServers servers(1, "max_payload: 4096");
  const auto bus = connect(servers.settings());
  const auto service = echo(*bus);
  const auto mute = bus->subscribe("mute", [](const BusMessage&) {});
  CHECK(bus->max_payload() == 4096);
  CHECK(ask(*bus, "echo", "a", {{"Name", "b"}}).data == "aNameb");
  CHECK(ask(*bus, "absent").error.value().kind == ClusterError::Kind::no_responders);
  CHECK(ask(*bus, "mute", "", {}, 10ms).error.value().kind == ClusterError::Kind::timeout);
  CHECK(ask(*bus, "two words").error.value().kind == ClusterError::Kind::refused);
  CHECK(mentions(ask(*bus, "echo", std::string(4097, 'x')).error.value().message, "max_payload"));
  CHECK(ask(*bus, "echo", std::string(4096, 'x')).data.size() == 4096);
}

TEST_CASE_FIXTURE(BusRig, "a burst arrives whole, and in order across subjects") {
  const test::NatsServers servers;
  const auto bus = connect(servers.settings());
  int next = 0;
  int misplaced = 0;
  const auto count = [&](const BusMessage& message) {
    misplaced += message.data.starts_with(std::to_string(next++) + " ") ? 0 : 1;
  };
  const auto even = bus->subscribe("even", count);
  const auto odd = bus->subscribe("odd", count);
  constexpr int kCount = 70'000;  // past nats.c's default limit
  for (int i = 0; i < kCount; ++i) {
    bus->publish(i % 2 == 0 ? "even" : "odd",
                 std::to_string(i) + std::string(i % 1000 == 0 ? 256 << 10 : 1, ' '));
  }
  CHECK(bus->flush([&] { return next == kCount; }, test::kWaitTimeout));
  CHECK(misplaced == 0);
}

TEST_CASE_FIXTURE(BusRig, "a handler may destroy its subscription, or the bus") {
  const test::NatsServers servers;
  auto bus = connect(servers.settings());
  int calls = 0;
  std::unique_ptr<Bus::Subscription> once = bus->subscribe("a", [&](const BusMessage&) {
    once.reset();
    ++calls;
  });
  const auto last = bus->subscribe("b", [&](const BusMessage&) {
    bus.reset();
    ++calls;
  });
  for (const char* subject : {"a", "a", "b", "b"}) bus->publish(subject, "");
  run_until([&] { return !bus; });
  CHECK(calls == 2);
}

TEST_CASE_FIXTURE(BusRig, "a message published just before the bus is destroyed is still sent") {
  const test::NatsServers servers;
  const auto listener = connect(servers.settings());
  std::string received;
  const auto words =
      listener->subscribe("words", [&](const auto& message) { received = message.data; });
  ask(*listener, "absent");
  connect(servers.settings())->publish("words", "goodbye");
  run_until([&] { return !received.empty(); });
  CHECK(received == "goodbye");
}

TEST_CASE_FIXTURE(BusRig,
                  "subscriptions move on from a frozen server, and return to a restarted one") {
  test::NatsServers first;
  test::NatsServers second;
  const auto bus = connect({.nats = {first.url(), second.url()}});
  const auto service = echo(*bus);
  first.freeze(0);
  for (int i = 0; i < 64; ++i) bus->publish("void", std::string(512 << 10, 'x'));
  CHECK(ask(*bus, "echo", "lost", {}, 1h).error.value().kind == ClusterError::Kind::timeout);
  run_until([&] { return !bus->error(); });
  CHECK(ask(*bus, "echo", "moved").data == "moved");

  first.kill(0);
  second.kill(0);
  run_until([&] { return bus->error().has_value(); });
  CHECK(ask(*bus, "echo").error.value().kind == ClusterError::Kind::unreachable);
  first.restart(0);
  run_until([&] { return !bus->error(); });
  CHECK(ask(*bus, "echo", "back").data == "back");
}

TEST_CASE_FIXTURE(BusRig,
                  "a password works from the settings or the URL, and never appears in an error") {
  const test::NatsServers servers(1, R"(authorization { users: [{ user: ann, password: 's"e@c',
      permissions: { publish: { deny: "forbidden" } } }] })");
  const std::string address = servers.url().substr(7);
  check_works({.nats = {address}, .user = "ann", .password = "s\"e@c"});
  const Settings in_url{.nats = {"nats://ann:s%22e%40c@" + address}};
  check_works(in_url);
  CHECK(ask(*connect(in_url), "forbidden").error.value().kind == ClusterError::Kind::refused);

  const std::string message = refusal({.nats = {"nats://ann:hunter2@" + address}});
  CHECK(mentions(message, "refuses the credentials"));
  CHECK_FALSE(mentions(message, "hunter2"));
}

TEST_CASE_FIXTURE(BusRig, "a token works, and a wrong one is refused") {
  const test::NatsServers servers(1, "authorization { token: sesame }");
  check_works({.nats = {servers.url()}, .token = "sesame"});
  CHECK(mentions(refusal({.nats = {servers.url()}, .token = "barley"}), "credentials"));
}

TEST_CASE_FIXTURE(BusRig, "an account's own max_payload is the bus's") {
  const test::NatsServers servers(
      1, "accounts { A { users: [{ user: ann, password: p }], limits { max_payload: 4096 } } }",
      false);
  const auto bus = connect({.nats = {servers.url()}, .user = "ann", .password = "p"});
  const auto service = echo(*bus);
  CHECK(ask(*bus, "echo", "a").data == "a");
  REQUIRE(bus->max_payload() == 4096);
  CHECK(mentions(ask(*bus, "echo", std::string(4097, 'x')).error.value().message, "max_payload"));
}

TEST_CASE_FIXTURE(BusRig, "a bus leaves SIGPIPE to the program around it") {
  const test::NatsServers servers;
  connect(servers.settings());
  struct sigaction now {};
  ::sigaction(SIGPIPE, nullptr, &now);
  CHECK((now.sa_handler == kSigpipeAtStart));
}

std::string tls_config(test::TestCa& authority, const std::string& names,
                       const std::string& more = {}) {
  const auto own = authority.issue("server", names);
  return "tls { verify: true, timeout: 30, cert_file: '" + own.certificate + "', key_file: '" +
         own.key + "', ca_file: '" + authority.file() + "'" + more + " }";
}

TEST_CASE_FIXTURE(BusRig, "TLS checks the certificates of both sides") {
  test::TestCa authority;
  test::TestCa stranger("Stranger");
  const test::NatsServers servers(1, tls_config(authority, "IP:127.0.0.1"));
  const auto own = authority.issue("node");
  const Settings good{.nats = {servers.url()},
                      .ca = authority.file(),
                      .certificate = own.certificate,
                      .key = own.key};
  REQUIRE(refusal(good) == "connected");
  check_works(good);

  Settings settings = good;
  settings.ca = stranger.file();
  CHECK(mentions(refusal(settings), "untrusted certificate"));
  CHECK(mentions(refusal({.nats = good.nats, .ca = good.ca}), "client certificate"));

  const test::NatsServers misnamed(1, tls_config(authority, "DNS:elsewhere.example"));
  settings = good;
  settings.nats = {misnamed.url()};
  CHECK(mentions(refusal(settings), "mismatch"));
  const test::NatsServers plain;
  settings.nats = {plain.url()};
  CHECK(mentions(refusal(settings), "does not offer TLS"));
}

TEST_CASE_FIXTURE(BusRig, "a server that freezes in the middle of a TLS write is disconnected") {
  test::TestCa authority;
  test::NatsServers servers(1, tls_config(authority, "IP:127.0.0.1"));
  const auto own = authority.issue("node");
  const auto bus = connect({.nats = {servers.url()},
                            .ca = authority.file(),
                            .certificate = own.certificate,
                            .key = own.key});
  servers.freeze(0);
  for (int i = 0; i < 64; ++i) bus->publish("void", std::string(512 << 10, 'x'));
  run_until([&] { return bus->error().has_value(); });
  CHECK(mentions(bus->error()->message, "fell silent"));
}

struct TunnelRig : BusRig {
  Settings settings_for(const test::NatsServers& servers, bool handshake_first) const {
    return {.nats = {servers.url()},
            .ca = authority.file(),
            .certificate = own.certificate,
            .key = own.key,
            .handshake_first = handshake_first};
  }

  static NatsSocket opened(const Endpoint& endpoint, const Settings& settings) {
    NatsSocket socket(endpoint, settings);
    REQUIRE_FALSE(socket.open(test::wait_deadline()));
    return socket;
  }

  test::TestCa authority;
  test::TestCa::Files own = authority.issue("node");
  const std::string optional_tls = tls_config(authority, "IP:127.0.0.1") + "\nallow_non_tls: true";
};

TEST_CASE_FIXTURE(TunnelRig, "TLS is used where a server offers it without requiring it") {
  test::NatsServers servers(1, optional_tls);
  const Settings settings = settings_for(servers, false);
  REQUIRE(refusal(settings) == "connected");
  check_works(settings);

  Settings distrusting = settings;
  const test::TestCa stranger("Stranger");
  distrusting.ca = stranger.file();
  CHECK(mentions(refusal(distrusting), "untrusted certificate"));

  const auto listener = connect({.nats = settings.nats});
  std::size_t received = 0;
  const auto words = listener->subscribe("words", [&](const auto& m) { received = m.data.size(); });
  ask(*listener, "absent");
  connect(settings)->publish("words", "goodbye");
  run_until([&] { return received == 7; });

  const auto bus = connect(settings);
  servers.freeze(0);
  for (int i = 0; i < 64; ++i) bus->publish("void", std::string(512 << 10, 'x'));
  run_until([&] { return bus->error().has_value(); });
  CHECK(mentions(bus->error()->message, "fell silent"));
  servers.restart(0);
  run_until([&] { return !bus->error(); });
}

TEST_CASE_FIXTURE(TunnelRig, "a tunnel passes on only a login that holds its secret") {
  const test::NatsServers servers(1, optional_tls);
  const Settings settings = settings_for(servers, false);
  const Endpoint endpoint = endpoints_of(settings)->front();
  const auto answer_to_login = [&](bool with_secret) {
    TlsTunnel tunnel(endpoint, settings);
    REQUIRE_FALSE(tunnel.open(test::wait_deadline()));
    const Endpoint local{.host = "127.0.0.1", .port = tunnel.port()};
    NatsSocket client = opened(local, settings);
    const std::string name = with_secret ? tunnel.secret() : std::string(32, '0');
    client.socket().send(R"(CONNECT {"verbose":false,"name":")" + name + "\"}\r\nPING\r\n");
    REQUIRE(client.socket().receive().error != ETIMEDOUT);
    return client.socket().received().substr(0, 4);
  };
  CHECK(answer_to_login(true) == "PONG");
  CHECK(answer_to_login(false).empty());
}

TEST_CASE_FIXTURE(TunnelRig, "handshake_first checks the certificates of both sides") {
  const test::NatsServers ordinary(1, tls_config(authority, "IP:127.0.0.1"));
  CHECK(mentions(refusal(settings_for(ordinary, true)), "does not begin with TLS"));
  const Settings usual = settings_for(ordinary, false);
  const Endpoint endpoint = endpoints_of(usual)->front();
  if (opened(endpoint, usual).info().value("version", "").starts_with("2.9.")) {
    MESSAGE("this nats-server has no handshake_first");
    return;
  }

  const test::NatsServers servers(1,
                                  tls_config(authority, "IP:127.0.0.1", ", handshake_first: true"));
  const Settings good = settings_for(servers, true);
  REQUIRE(refusal(good) == "connected");
  check_works(good);
  CHECK(mentions(refusal({.nats = good.nats, .handshake_first = true}), "untrusted certificate"));
  CHECK(mentions(refusal({.nats = good.nats, .ca = good.ca, .handshake_first = true}),
                 "refuses the TLS handshake"));
  Settings misnamed = good;
  misnamed.nats = {"tls://localhost" + servers.url().substr(servers.url().rfind(':'))};
  CHECK(mentions(refusal(misnamed), "mismatch"));

  const auto unaware = nats::connect(settings_for(servers, false), "test", timers, poster());
  run_until([&] { return mentions(unaware->error()->message, "set cluster.handshake_first"); });
}

TEST_CASE_FIXTURE(BusRig, "settings that can never work are refused at once, without secrets") {
  const test::NatsServers servers;
  const std::vector<std::string> url{servers.url()};
  const auto files = test::TestCa::shared().issue("node");
  CHECK(mentions(config_error({}), "needs the URL"));
  CHECK(config_error({.nats = {"http://127.0.0.1"}}) ==
        "NATS URL number 1 must start with nats:// or tls://");
  CHECK(config_error({.nats = {url[0], "nats://ann:secret"}}) ==
        "NATS URL number 2 must have a port from 1 to 65535");
  CHECK(config_error({.nats = {"nats://:4222"}}) == "NATS URL number 1 must name one host");
  CHECK(mentions(config_error({.nats = url, .ca = files.key + ".gone"}), ".gone is missing"));
  CHECK(mentions(config_error({.nats = url, .ca = files.key}), files.key));
  CHECK(mentions(config_error({.nats = url, .credentials = files.key}), ".creds"));
  CHECK(mentions(config_error({.nats = url, .certificate = files.certificate}), "together"));
}

}  // namespace
}  // namespace spillway::cluster::nats
