// A session that takes no part in the load, and sees how the router fares meanwhile.
#pragma once

#include <cstdint>
#include <string>

#include "connection.hpp"
#include "options.hpp"

namespace wampload {

class Bystander {
 public:
  explicit Bystander(const Options& options);
  // The connection's handlers point at this.
  Bystander(const Bystander&) = delete;
  Bystander& operator=(const Bystander&) = delete;

  // Calls a procedure of its own, so the router handles both the call and its answer.
  std::uint64_t round_trip_ns();

  // Waits until this total of spillway.realm.stats has the value, and throws if it never does.
  void await_total(const std::string& name, std::uint64_t value);

 private:
  // Sends a request with empty options, and returns the reply.
  std::string ask(int type, const std::string& uri);

  Connection connection_;
  std::uint64_t requests_ = 0;
  std::uint64_t invocations_ = 0;
  std::string reply_;
};

}  // namespace wampload
