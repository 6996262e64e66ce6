// The [[realm.stream]] tables.
#include "base/log.hpp"
#include "config/sections.hpp"

namespace spillway::config {
namespace {

using streams::StreamSettings;

constexpr std::size_t kMaxStreamNameLength = 128;

StreamSettings read_stream(ConfigTable& table, const RealmConfig& realm) {
  StreamSettings stream;
  const auto name = table.text("name");
  const auto topic = table.text("topic");
  assign(stream.match, table.parsed("match", parse_match));
  stream.retention.max_age = table.duration("max_age", std::chrono::milliseconds{1});
  stream.retention.max_bytes = table.size("max_bytes", 1);
  stream.retention.max_events = table.integer("max_events", 1);
  table.refuse_unknown_keys();
  if (!name || !topic) table.refuse("a stream needs a name and a topic");
  stream.name = *name;
  stream.topic = *topic;

  if (const auto failure = wamp::check_uri(*name, {.max_length = kMaxStreamNameLength})) {
    table.refuse("name", fmt::format("bad stream name {}: {}", quote(*name), failure->message));
  }
  auto failure = wamp::check_uri(*topic, {.strict = realm.strict_uris}, stream.match);
  if (wamp::is_reserved(*topic)) failure = Failure{"the router's own events are not stored"};
  if (failure) {
    table.refuse("topic", fmt::format("bad stream topic {}: {}", quote(*topic), failure->message));
  }
  return stream;
}

}  // namespace

void read_streams(ConfigTable& table, RealmConfig& realm) {
  table.tables("stream", [&](ConfigTable& inner) {
    StreamSettings stream = read_stream(inner, realm);
    for (const StreamSettings& earlier : realm.streams.streams) {
      if (earlier.name == stream.name) {
        inner.refuse("name", "duplicate stream " + quote(stream.name));
      }
      if (overlaps(earlier, stream.match, stream.topic)) {
        inner.refuse("topic",
                     fmt::format("streams {} and {} overlap: a topic may be in one at most",
                                 quote(earlier.name), quote(stream.name)));
      }
    }
    realm.streams.streams.push_back(std::move(stream));
  });
}

}  // namespace spillway::config
