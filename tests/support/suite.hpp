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

// The first three are in the order of a RouterRig's listeners.
enum class TransportKind : std::uint8_t { ws, tcp, unix_socket, inprocess };

inline constexpr std::array kTransportKinds{TransportKind::ws, TransportKind::tcp,
                                            TransportKind::unix_socket, TransportKind::inprocess};
inline constexpr std::array kSerializers{Serializer::json, Serializer::msgpack, Serializer::cbor};

struct Route {
  TransportKind transport = TransportKind::inprocess;
  Serializer serializer = Serializer::msgpack;
  bool spread = false;  // connections run on other threads than their realm

  std::string name() const {
    return std::string(
               std::array{"ws", "tcp", "unix", "inprocess"}[static_cast<std::size_t>(transport)]) +
           std::array{" json", " msgpack", " cbor"}[static_cast<std::size_t>(serializer)] +
           (spread ? " spread" : "");
  }
};

// A router on four threads, with the realms "realm1" and "other".
class RouterRig {
 public:
  explicit RouterRig(Route route, const std::string& config = {})
      : route_(route),
        router_({.config = (route.spread ? "spread_after = 0\n" : "") + config,
                 .listen = {"ws://127.0.0.1:0", "tcp://127.0.0.1:0",
                            "unix://" + (directory_.path() / "socket").string()},
                 .realms = {"realm1", "other"},
                 .data_dir = directory_.path() / "data",
                 .threads = 4,
                 .on_slow_client = slow_client_events_.sink()}) {}

  Router& router() { return router_; }
  const Route& route() const { return route_; }
  const Collector<SlowClientEvent>& slow_client_events() const { return slow_client_events_; }

  Client connect(ClientOptions options = {}) {
    return connect(route_.transport, route_.serializer, std::move(options));
  }

  Client connect(TransportKind transport, Serializer serializer, ClientOptions options = {}) {
    options.serializer = serializer;
    options.timeout = kWaitTimeout;
    if (transport == TransportKind::inprocess) return router_.connect(std::move(options));
    return Client::connect(router_.urls().at(static_cast<std::size_t>(transport)),
                           std::move(options));
  }

 private:
  Route route_;
  ScratchDirectory directory_;
  Collector<SlowClientEvent> slow_client_events_;
  Router router_;
};

using Scenario = std::function<void(RouterRig&)>;

inline void run_on(Route route, const Scenario& scenario, const std::string& config = {}) {
  INFO(route.name());
  RouterRig rig(route, config);
  scenario(rig);
}

inline void on_every_route(const Scenario& scenario, const std::string& config = {}) {
  for (const bool spread : {false, true}) {
    for (const TransportKind transport : kTransportKinds) {
      for (const Serializer serializer : kSerializers) {
        run_on({transport, serializer, spread}, scenario, config);
      }
    }
  }
}

// For scenarios that move megabytes: runs each transport with only one serializer, in rotation.
inline void on_every_transport(const Scenario& scenario, const std::string& config = {}) {
  std::size_t turn = 0;
  for (const bool spread : {false, true}) {
    for (const TransportKind transport : kTransportKinds) {
      run_on({transport, kSerializers[turn++ % kSerializers.size()], spread}, scenario, config);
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
