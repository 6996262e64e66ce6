// Runs a scenario over every way of reaching a router, through the public API alone.
#pragma once

#include <doctest/doctest.h>

#include <array>
#include <functional>
#include <spillway/router.hpp>
#include <string>

#include "support/scratch_directory.hpp"
#include "support/waiting.hpp"

namespace spillway::test {

// The first three are in the order of a Rig's listeners.
enum class Via : std::uint8_t { ws, tcp, unix_socket, inprocess };

inline constexpr std::array kVias{Via::ws, Via::tcp, Via::unix_socket, Via::inprocess};
inline constexpr std::array kSerializers{Serializer::json, Serializer::msgpack, Serializer::cbor};

struct Route {
  Via via = Via::inprocess;
  Serializer serializer = Serializer::msgpack;
  bool spread = false;  // connections sit on other threads than their realm

  std::string name() const {
    return std::string(std::array{"ws", "tcp", "unix", "inprocess"}[static_cast<int>(via)]) +
           std::array{" json", " msgpack", " cbor"}[static_cast<int>(serializer)] +
           (spread ? " spread" : "");
  }
};

// A router on four threads, with the realms "realm1" and "other".
class Rig {
 public:
  explicit Rig(Route route, const std::string& config = {})
      : route_(route),
        router_({.config = (route.spread ? "spread_after = 0\n" : "") + config,
                 .listen = {"ws://127.0.0.1:0", "tcp://127.0.0.1:0",
                            "unix://" + (directory_.path() / "socket").string()},
                 .realms = {"realm1", "other"},
                 .data_dir = directory_.path() / "data",
                 .threads = 4,
                 .on_slow_client = told_host_.sink()}) {}

  Router& router() { return router_; }
  const Route& route() const { return route_; }
  const Collector<SlowClientEvent>& told_host() const { return told_host_; }

  Client connect(ClientOptions options = {}) {
    return connect(route_.via, route_.serializer, std::move(options));
  }

  Client connect(Via via, Serializer serializer, ClientOptions options = {}) {
    options.serializer = serializer;
    options.timeout = kPatience;
    if (via == Via::inprocess) return router_.connect(std::move(options));
    return Client::connect(router_.urls().at(static_cast<std::size_t>(via)), std::move(options));
  }

 private:
  Route route_;
  ScratchDirectory directory_;
  Collector<SlowClientEvent> told_host_;
  Router router_;
};

using Scenario = std::function<void(Rig&)>;

inline void run_on(Route route, const Scenario& scenario, const std::string& config = {}) {
  INFO(route.name());
  Rig rig(route, config);
  scenario(rig);
}

inline void on_every_route(const Scenario& scenario, const std::string& config = {}) {
  for (const bool spread : {false, true}) {
    for (const Via via : kVias) {
      for (const Serializer serializer : kSerializers) {
        run_on({via, serializer, spread}, scenario, config);
      }
    }
  }
}

// For scenarios that move megabytes: the serializers take turns.
inline void on_every_transport(const Scenario& scenario, const std::string& config = {}) {
  std::size_t turn = 0;
  for (const bool spread : {false, true}) {
    for (const Via via : kVias) {
      run_on({via, kSerializers[turn++ % kSerializers.size()], spread}, scenario, config);
    }
  }
}

// A handler that collects each event's first argument.
template <class T>
auto first_argument_into(Collector<T>& collector) {
  return [&collector](const Event& event) { collector.add(event.args().at(0).get<T>()); };
}

inline void publish_acknowledged(Client& client, std::string_view topic, const Value& args = {}) {
  client.publish(topic, args, {}, {.acknowledge = true});
}

// Returns once the client has handled all that the router had for it.
inline void catch_up(Client& client) { client.call("wamp.session.count"); }

inline bool counts_up_to(const std::vector<int>& numbers, int count) {
  int next = 0;
  for (const int number : numbers) {
    if (number != next++) return false;
  }
  return next == count;
}

}  // namespace spillway::test
