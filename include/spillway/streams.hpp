// Appends to a realm's streams, reads and lists them. Any thread may call it. See
// docs/embedding.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <spillway/client.hpp>
#include <spillway/follower.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace spillway {

struct AppendOptions {
  // An append whose key the stream has seen in the last two minutes stores nothing.
  std::string key;
  // Unless this is the stream's last sequence, the append fails with spillway.error.conflict.
  std::optional<std::uint64_t> expected_sequence;
};

struct Appended {
  std::string stream;
  std::uint64_t sequence = 0;
  bool duplicate = false;  // the key was known, and `sequence` is that of the earlier event
};

struct ReadOptions {
  // Only the events of these topics. Empty: all.
  std::string topic;
  Match match = Match::exact;

  // Without `after` or `from_publication`, the read starts at the oldest event.
  std::optional<std::uint64_t> after;
  // The publication id of the event at `after`. Another there fails with spillway.error.rewound.
  std::optional<std::uint64_t> after_publication;
  std::optional<std::uint64_t> from_publication;
  std::size_t limit = 1000;

  // Waits up to `wait` for the stream to reach this sequence, or fails with spillway.error.behind.
  std::uint64_t min_sequence = 0;
  std::chrono::milliseconds wait{0};
};

struct StreamPage {
  std::vector<StoredEvent> events;
  std::vector<Gap> gaps;    // the events up to `after` that are gone or cannot be read
  std::uint64_t after = 0;  // for the next read
  std::uint64_t first_sequence = 0;
  std::uint64_t current_sequence = 0;

  // A page may have fewer events than the limit. Only an empty one means the end.
  bool empty() const { return gaps.empty() && events.empty(); }
};

struct QueueStats {
  std::string queue;
  std::uint64_t pending = 0;
  std::uint64_t in_flight = 0;
  std::uint64_t dead = 0;
};

struct StreamInfo {
  std::string stream;
  std::string topic;
  Match match = Match::exact;
  std::uint64_t first_sequence = 0;
  std::uint64_t current_sequence = 0;
  std::vector<QueueStats> queues;
};

// It uses the client's session, and may outlive the client. A method waits for the router's answer
// unless it says otherwise, and throws Error if that is a refusal or the session has ended.
class Streams {
 public:
  explicit Streams(Client& client);

  // Stores the event in the stream that has its topic, and then publishes it.
  Appended append(std::string_view topic, const Value& args = {}, const Value& kwargs = {},
                  const AppendOptions& options = {}) const;
  // Waits only as Client::publish_async does. One thread's events are stored in order.
  PendingAck<Appended> append_async(std::string_view topic, const Value& args = {},
                                    const Value& kwargs = {},
                                    const AppendOptions& options = {}) const;

  StreamPage read(std::string_view stream, const ReadOptions& options = {}) const;
  std::vector<StreamInfo> list() const;

 private:
  std::weak_ptr<Client::Impl> session_;
};

}  // namespace spillway
