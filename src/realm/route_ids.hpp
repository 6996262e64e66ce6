// Gives subscriptions or registrations their ids. It belongs to the realm's thread.
#pragma once

#include <cstdint>
#include <string_view>

#include "wamp/ids.hpp"
#include "wamp/uri.hpp"

namespace spillway::realm {

// An id that every process derives alike.
std::uint64_t id_from_name(wamp::Match match, std::string_view pattern);

template <class Id>
class RouteIds {
 public:
  // The nodes of a cluster then agree on each id without asking each other.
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
