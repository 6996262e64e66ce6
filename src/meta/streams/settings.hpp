// What the configuration says about a realm's streams.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/streams/records.hpp"
#include "wamp/uri.hpp"

namespace spillway::meta::streams {

struct StreamSettings {
  std::string name;
  std::string topic;
  wamp::Match match = wamp::Match::exact;
  store::streams::Retention retention;
};

struct Settings {
  std::vector<StreamSettings> streams;  // no two of which overlap
};

// Whether some topic matches both the stream and the pattern.
bool overlaps(const StreamSettings& stream, wamp::Match match, std::string_view pattern);

}  // namespace spillway::meta::streams
