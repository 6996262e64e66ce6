// The configuration of a realm's streams.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/records.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::streams {

struct StreamSettings {
  std::string name;
  std::string topic;
  wamp::Match match = wamp::Match::exact;
  store::Retention retention;
};

struct Settings {
  std::vector<StreamSettings> streams;  // no two overlap
};

// Whether some topic matches both the stream and the pattern.
bool overlaps(const StreamSettings& stream, wamp::Match match, std::string_view pattern);

}  // namespace spillway::streams
