#include "resume/lost_states.hpp"

#include <spillway/value.hpp>

namespace spillway::resume {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kRememberLoss = std::chrono::hours(1);
constexpr std::int64_t kMaxSuspectMs = milliseconds(std::chrono::days(3650)).count();

// The encoding is MessagePack: [milliseconds to suspect all, [[key, loss, milliseconds], ...]].
Value entry_of(const Key& key, Loss loss, milliseconds left) {
  return Value::array({std::string(key.view()), loss, left.count()});
}

std::string pack_losses(milliseconds suspect, Value entries) {
  std::string bytes;
  Value::to_msgpack(Value::array({std::max<std::int64_t>(suspect.count(), 0), std::move(entries)}),
                    bytes);
  return bytes;
}

}  // namespace

void LostStates::add(const Key& key, Loss loss) {
  add_until(key, loss, timers_.now() + kRememberLoss);
}

void LostStates::add_until(const Key& key, Loss loss, Instant deadline) {
  erase(key);
  entries_.emplace(key, Entry{loss, by_deadline_.emplace(deadline, key)});
  forget_oldest();
}

void LostStates::erase(const Key& key) {
  if (const auto entry = entries_.extract(key)) by_deadline_.erase(entry.mapped().deadline);
}

void LostStates::suspect_all() {
  suspect_until_ = std::max(suspect_until_, timers_.now() + settings_.window);
}

std::optional<Loss> LostStates::take(const Key& key) {
  forget_oldest();
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    return timers_.now() < suspect_until_ ? std::optional(Loss::restart) : std::nullopt;
  }
  const Loss loss = found->second.loss;
  erase(key);
  return loss;
}

bool LostStates::empty() {
  forget_oldest();
  return entries_.empty() && timers_.now() >= suspect_until_;
}

void LostStates::forget_oldest() {
  while (!entries_.empty() && (entries_.size() > settings_.max_sessions ||
                               by_deadline_.begin()->first <= timers_.now())) {
    erase(Key(by_deadline_.begin()->second));
  }
}

std::string LostStates::encode() {
  forget_oldest();
  const auto left = [now = timers_.now()](Instant deadline) {
    return std::chrono::ceil<milliseconds>(deadline - now);
  };
  Value entries = Value::array();
  for (const auto& [key, entry] : entries_) {
    entries.push_back(entry_of(key, entry.loss, left(entry.deadline->first)));
  }
  return pack_losses(left(suspect_until_), std::move(entries));
}

std::string LostStates::encode(const Key& key, Loss loss) {
  return pack_losses({}, Value::array({entry_of(key, loss, kRememberLoss)}));
}

bool LostStates::merge(std::string_view encoded) {
  const auto after = [now = timers_.now()](const Value& left, std::int64_t most) {
    return now + milliseconds(std::clamp<std::int64_t>(left.get<std::int64_t>(), 0, most));
  };
  try {
    const Value all = Value::from_msgpack(encoded);
    suspect_until_ = std::max(suspect_until_, after(all.at(0), kMaxSuspectMs));
    for (const Value& entry : all.at(1)) {
      add_until(Key::from(entry.at(0).get<std::string>()), entry.at(1).get<Loss>(),
                after(entry.at(2), kRememberLoss.count()));
    }
    return true;
  } catch (const Value::exception&) {
    return false;
  }
}

}  // namespace spillway::resume
