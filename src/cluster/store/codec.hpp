// The encoding of all that the store keeps in NATS: a format version, and then a packed value. Any
// thread may call these.
#pragma once

#include <algorithm>

#include "cluster/packing.hpp"
#include "cluster/store/aliases.hpp"

// The order of these fields is part of the stored format.
namespace spillway::store {

inline auto fields_of(SequenceRange& it) { return std::tie(it.first, it.last); }
inline auto fields_of(BatchLimit& it) { return std::tie(it.count, it.bytes); }
inline auto fields_of(Retention& it) { return std::tie(it.max_age, it.max_bytes, it.max_events); }
inline auto fields_of(StreamDefinition& it) { return std::tie(it.topic, it.match, it.retention); }
inline auto fields_of(QueueName& it) { return std::tie(it.stream, it.queue); }
inline auto fields_of(QueueSettings& it) { return std::tie(it.ack_timeout, it.max_attempts); }
inline auto fields_of(Settlement& it) { return std::tie(it.sequence, it.kind, it.due); }
inline auto fields_of(ScheduleName& it) { return std::tie(it.id, it.key, it.revision); }
inline auto fields_of(Schedule& it) {
  return std::tie(it.id, it.revision, it.key, it.due, it.is_delay, it.topic, it.payload);
}

}  // namespace spillway::store

namespace spillway::cluster::jetstore {

inline constexpr std::uint64_t kFormat = 1;

template <class T>
std::string pack(const T& value) {
  Packer packer;
  packer.put_all(kFormat, value);
  return std::move(packer.bytes);
}

// A failure's message is a predicate, such as "is damaged". The caller adds the subject.
template <class T>
Expected<T> unpack(std::string_view bytes) {
  Unpacker unpacker(bytes);
  if (const auto format = unpacker.next<std::uint64_t>(); format > kFormat) {
    return Failure{"is from a newer release: its format is version " + std::to_string(format)};
  }
  T value = unpacker.next<T>();
  if (!unpacker.is_whole()) return Failure{"is damaged"};
  return value;
}

// The nearest value that unpack() accepts. Only damaged entries lead to others.
inline Time::duration storable(Time::duration duration) {
  return std::clamp(duration, Time::duration{-kMaxTicks}, Time::duration{kMaxTicks});
}
inline Time storable(Time time) { return Time{storable(time.time_since_epoch())}; }

// For checksums.
template <class... Ts>
std::uint64_t hash_of(Ts... values) {
  std::uint64_t hash = 0;
  const auto add = [&](std::uint64_t value) {
    hash = (hash + value + 1) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  };
  (add(static_cast<std::uint64_t>(values)), ...);
  return hash;
}

}  // namespace spillway::cluster::jetstore
