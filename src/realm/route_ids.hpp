// Allocates the ids of subscriptions or registrations. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/crypto.hpp"
#include "wamp/match/uri.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::realm {

// A hash of the pattern, which is the same in every process.
inline std::uint64_t id_from_name(wamp::Match match, std::string_view pattern) {
  const std::string name = std::string(wamp::name_of(match)) + " " + std::string(pattern);
  return crypto::fingerprint(name) % kMaxId + 1;
}

template <class Id>
class RouteIds {
 public:
  // Switches from sequential to hashed ids, so that cluster nodes agree without coordination.
  void derive_from_names() { from_names_ = true; }

  template <class Taken>
  Id issue(wamp::Match match, std::string_view pattern, const Taken& taken) {
    last_ = from_names_ ? Id{id_from_name(match, pattern)} : next_id(last_);
    while (taken.contains(last_)) last_ = next_id(last_);
    return last_;
  }

 private:
  Id last_{};
  bool from_names_ = false;
};

}  // namespace spillway::realm
