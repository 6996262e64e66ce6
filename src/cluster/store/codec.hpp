// The encoding of all that the store keeps in NATS: a format version, and then a packed value. Any
// thread may call these.
#pragma once

#include <algorithm>

#include "base/checksum.hpp"
#include "cluster/packing.hpp"
#include "cluster/store/aliases.hpp"

// The order of these fields is part of the stored format.
namespace spillway::store {

inline auto fields_of(SequenceRange& it) { return std::tie(it.first, it.last); }
inline auto fields_of(BatchLimit& it) { return std::tie(it.count, it.bytes); }
inline auto fields_of(Retention& it) { return std::tie(it.max_age, it.max_bytes, it.max_events); }
inline auto fields_of(StreamDefinition& it) { return std::tie(it.topic, it.match, it.retention); }
inline auto fields_of(QueueName& it) { return std::tie(it.stream, it.queue); }
inline auto fields_of(TopicFilter& it) { return std::tie(it.topic, it.match); }
// Format 1 has no filter, so that is stored beside the settings.
inline auto fields_of(QueueSettings& it) { return std::tie(it.ack_timeout, it.max_attempts); }
inline auto fields_of(Settlement& it) { return std::tie(it.sequence, it.kind, it.due); }
inline auto fields_of(ScheduleName& it) { return std::tie(it.id, it.key, it.revision); }
inline auto fields_of(Schedule& it) {
  return std::tie(it.id, it.revision, it.key, it.due, it.is_delay, it.topic, it.payload);
}

}  // namespace spillway::store

namespace spillway::cluster::jetstore {

// Format 2 adds checksums, and queues with a filter. What format 1 can hold is still written in it,
// except for events and snapshots once the store is upgraded.
inline constexpr std::uint64_t kFirstFormat = 1;
inline constexpr std::uint64_t kFormat = 2;
// The version in a JetStream stream's description, which covers its subjects and settings.
inline constexpr unsigned kLayout = 1;

template <class T>
std::string pack(const T& value, std::uint64_t format = kFirstFormat) {
  Packer packer;
  packer.put_all(format, value);
  return std::move(packer.bytes);
}

inline std::uint64_t format_of(std::string_view bytes) {
  return Unpacker(bytes).next<std::uint64_t>();
}

// Eight bytes, the lowest first.
inline std::string stored_checksum_of(std::string_view bytes) {
  std::string stored;
  for (std::uint64_t sum = checksum_of(bytes); stored.size() < sizeof sum; sum >>= 8U)
    stored.push_back(static_cast<char>(sum));
  return stored;
}
inline std::string with_checksum(std::string bytes) {
  bytes += stored_checksum_of(bytes);
  return bytes;
}
// Nullopt unless the bytes end with their checksum.
inline std::optional<std::string_view> without_checksum(std::string_view bytes) {
  const auto rest = bytes.substr(0, bytes.size() - std::min(bytes.size(), sizeof(std::uint64_t)));
  return bytes.substr(rest.size()) == stored_checksum_of(rest) ? std::optional(rest) : std::nullopt;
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

// For the checksums of states.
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
