// Takes each new connection to its realm, on the right thread. Any thread may call admit().
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "router/census.hpp"
#include "router/hosted_realm.hpp"
#include "transports/transport.hpp"

namespace spillway::router {

using Realms = std::map<std::string, HostedRealm*, std::less<>>;

class Reception {
 public:
  Reception(Crew& crew, Census& census, std::size_t spread_after)
      : crew_(crew), census_(census), spread_after_(spread_after) {}

  // At least one, before the first admit(). Each must outlive the reception's last connection.
  void serve(Realms realms);
  Realms realms();

  // For a socket, whose first message names the realm. `decoder` is the calling thread's.
  void admit(std::unique_ptr<transports::Arrival> arrival, wamp::Decoder& decoder);

  // For a client in this process. False if the router is shutting down.
  bool admit(std::unique_ptr<transports::Arrival> arrival, std::string_view realm_name,
             const std::optional<SlowClientPolicy>& host_policy);

 private:
  bool place(std::unique_ptr<transports::Arrival> arrival,
             const Expected<HostedRealm*, realm::Refusal>& destination,
             const std::optional<SlowClientPolicy>& host_policy);
  Expected<HostedRealm*, realm::Refusal> find_realm(std::string_view name);
  HostedRealm& any_realm();
  Worker& choose_worker(HostedRealm& hosted);

  Crew& crew_;
  std::mutex realms_mutex_;
  Realms realms_;
  Census& census_;
  const std::size_t spread_after_;
  std::atomic<std::size_t> spread_count_{0};
};

}  // namespace spillway::router
