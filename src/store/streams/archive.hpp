// All that a realm's database holds, read without changing it, for a move to another back end. One
// thread at a time may use it. Each method throws std::runtime_error if the database is damaged.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "store/streams/records.hpp"

namespace spillway::store::streams {

class Archive {
 public:
  struct KeyedEvent {
    Event event;
    std::optional<std::string> key;  // if it is still remembered
  };
  struct Unfinished {
    Sequence sequence = 0;
    std::uint64_t attempts = 0;
    bool dead = false;
    Time due;  // zero for at once
  };
  struct Queue {
    QueueName name;
    QueueSettings settings;
    Sequence cursor = 0;  // up to here, an event is finished unless it is listed
    std::uint64_t missed = 0;
    std::vector<Unfinished> unfinished;
  };
  struct FiredKey {
    std::string key;
    Time due;
    PublicationId id{};
    Time time;
  };

  // No router may be using the file. Null if nothing was ever stored in it.
  static std::unique_ptr<Archive> open(const std::filesystem::path& path);

  virtual ~Archive() = default;

  virtual std::map<std::string, Span> streams() = 0;
  virtual std::vector<KeyedEvent> events(const std::string& stream, Sequence first,
                                         Portion most) = 0;
  // What was leased is due at once.
  virtual std::vector<Queue> queues() = 0;
  // In the order that they were made. One that was taken, and has not fired, has a fixed time.
  virtual std::vector<Schedule> schedules() = 0;
  virtual std::vector<FiredKey> fired_keys() = 0;
};

}  // namespace spillway::store::streams
