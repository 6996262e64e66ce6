// What has happened in a realm since it began. It belongs to the realm's thread.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace spillway::realm {

struct Counters {
  // By error URI, which is always one of the router's own.
  using Refusals = std::map<std::string, std::uint64_t>;

  // These three leave out the router's own topics and procedures.
  std::uint64_t publications = 0;
  std::uint64_t events = 0;
  std::uint64_t calls = 0;

  std::uint64_t pacings = 0;
  Refusals refused_logins;
  Refusals refused_publications;
};

}  // namespace spillway::realm
