#include <doctest/doctest.h>

#include "support/certificates.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::nats {
namespace {

using namespace std::chrono_literals;

struct Heard {
  std::string data;
  Headers headers;
  std::optional<Trouble> trouble;
};

struct BusRig : test::RealLoop {
  Heard ask(Bus& bus, const std::string& subject, const std::string& data = {},
            const Headers& headers = {}, Duration timeout = test::kPatience) {
    std::optional<Heard> heard;
    bus.request(subject, data, headers, timeout, [&](Expected<const BusMessage*, Trouble> reply) {
      heard = reply ? Heard{std::string((*reply)->data), (*reply)->headers}
                    : Heard{.trouble = reply.error()};
    });
    CHECK_FALSE(heard);
    run_until([&] { return heard.has_value(); });
    return *heard;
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
    run_until([&] { return !bus->trouble() || bus->trouble()->kind == Trouble::Kind::refused; });
    return bus->trouble() ? bus->trouble()->message : "connected";
  }

  std::string complaint(const Settings& settings) {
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

TEST_CASE_FIXTURE(BusRig, "a request is answered, or says why not") {
  const test::NatsServers servers(1, "max_payload: 4096");
  const auto bus = connect(servers.settings());
  const auto service = echo(*bus);
  const auto mute = bus->subscribe("mute", [](const BusMessage&) {});
  CHECK(bus->max_payload() == 4096);
  CHECK(ask(*bus, "echo", "a", {{"Name", "b"}}).data == "aNameb");
  CHECK(ask(*bus, "absent").trouble.value().kind == Trouble::Kind::nobody);
  CHECK(ask(*bus, "mute", "", {}, 10ms).trouble.value().kind == Trouble::Kind::timeout);
  CHECK(ask(*bus, "two words").trouble.value().kind == Trouble::Kind::refused);
  CHECK(mentions(ask(*bus, "echo", std::string(4097, 'x')).trouble.value().message, "max_payload"));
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
  CHECK(bus->flush([&] { return next == kCount; }, test::kPatience));
  CHECK(misplaced == 0);
}

TEST_CASE_FIXTURE(BusRig, "a handler may end its subscription, or the bus") {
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

TEST_CASE_FIXTURE(BusRig, "what is published just before the bus is destroyed still leaves") {
  const test::NatsServers servers;
  const auto listener = connect(servers.settings());
  std::string heard;
  const auto words =
      listener->subscribe("words", [&](const auto& message) { heard = message.data; });
  ask(*listener, "absent");
  connect(servers.settings())->publish("words", "goodbye");
  run_until([&] { return !heard.empty(); });
  CHECK(heard == "goodbye");
}

TEST_CASE_FIXTURE(BusRig,
                  "subscriptions move on from a frozen server, and return to a restarted one") {
  test::NatsServers first;
  test::NatsServers second;
  const auto bus = connect({.nats = {first.url(), second.url()}});
  const auto service = echo(*bus);
  first.freeze(0);
  for (int i = 0; i < 64; ++i) bus->publish("void", std::string(512 << 10, 'x'));
  CHECK(ask(*bus, "echo", "lost", {}, 1h).trouble.value().kind == Trouble::Kind::timeout);
  run_until([&] { return !bus->trouble(); });
  CHECK(ask(*bus, "echo", "moved").data == "moved");

  first.kill(0);
  second.kill(0);
  run_until([&] { return bus->trouble().has_value(); });
  CHECK(ask(*bus, "echo").trouble.value().kind == Trouble::Kind::unreachable);
  first.restart(0);
  run_until([&] { return !bus->trouble(); });
  CHECK(ask(*bus, "echo", "back").data == "back");
}

TEST_CASE_FIXTURE(BusRig, "a password works from the settings or the URL, and is never repeated") {
  const test::NatsServers servers(1, R"(authorization { users: [{ user: ann, password: 's"e@c',
      permissions: { publish: { deny: "forbidden" } } }] })");
  const std::string address = servers.url().substr(7);
  check_works({.nats = {address}, .user = "ann", .password = "s\"e@c"});
  const Settings in_url{.nats = {"nats://ann:s%22e%40c@" + address}};
  check_works(in_url);
  CHECK(ask(*connect(in_url), "forbidden").trouble.value().kind == Trouble::Kind::refused);

  const std::string message = refusal({.nats = {"nats://ann:hunter2@" + address}});
  CHECK(mentions(message, "refuses the credentials"));
  CHECK_FALSE(mentions(message, "hunter2"));
}

TEST_CASE_FIXTURE(BusRig, "a token works, and a wrong one is refused") {
  const test::NatsServers servers(1, "authorization { token: sesame }");
  check_works({.nats = {servers.url()}, .token = "sesame"});
  CHECK(mentions(refusal({.nats = {servers.url()}, .token = "barley"}), "credentials"));
}

std::string tls_config(test::Authority& authority, const std::string& names) {
  const auto own = authority.issue("server", names);
  return "tls { verify: true, timeout: 30, cert_file: '" + own.certificate + "', key_file: '" +
         own.key + "', ca_file: '" + authority.file() + "' }";
}

TEST_CASE_FIXTURE(BusRig, "TLS checks the certificates of both sides") {
  test::Authority authority;
  test::Authority stranger("Stranger");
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

TEST_CASE_FIXTURE(BusRig, "a server that freezes in the middle of a TLS write is given up") {
  test::Authority authority;
  test::NatsServers servers(1, tls_config(authority, "IP:127.0.0.1"));
  const auto own = authority.issue("node");
  const auto bus = connect({.nats = {servers.url()},
                            .ca = authority.file(),
                            .certificate = own.certificate,
                            .key = own.key});
  servers.freeze(0);
  for (int i = 0; i < 64; ++i) bus->publish("void", std::string(512 << 10, 'x'));
  run_until([&] { return bus->trouble().has_value(); });
  CHECK(mentions(bus->trouble()->message, "fell silent"));
}

TEST_CASE_FIXTURE(BusRig, "settings that can never work are refused at once, without secrets") {
  const test::NatsServers servers;
  const std::vector<std::string> url{servers.url()};
  const auto files = test::Authority::shared().issue("node");
  CHECK(mentions(complaint({}), "needs the URL"));
  CHECK(complaint({.nats = {"http://127.0.0.1"}}) ==
        "NATS URL number 1 must start with nats:// or tls://");
  CHECK(complaint({.nats = {url[0], "nats://ann:secret"}}) ==
        "NATS URL number 2 must have a port from 1 to 65535");
  CHECK(complaint({.nats = {"nats://:4222"}}) == "NATS URL number 1 must name one host");
  CHECK(mentions(complaint({.nats = url, .ca = files.key + ".gone"}), ".gone is missing"));
  CHECK(mentions(complaint({.nats = url, .ca = files.key}), files.key));
  CHECK(mentions(complaint({.nats = url, .credentials = files.key}), ".creds"));
  CHECK(mentions(complaint({.nats = url, .certificate = files.certificate}), "together"));
}

}  // namespace
}  // namespace spillway::cluster::nats
