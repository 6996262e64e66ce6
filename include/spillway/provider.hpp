// What Client::provide hands to your code: topics that somebody wants, and the listener that is
// asked for them. Any thread may call these; callbacks run on the client's. See docs/listen.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace spillway {

struct ProvideOptions {
  enum class Match : std::uint8_t { prefix, exact, wildcard, regex };

  Match match = Match::prefix;
  // A topic has one owner in each group.
  std::string group = "default";
  // The topics move on if the client's thread is held up for this long. Zero: never.
  std::chrono::milliseconds heartbeat{5'000};
  std::optional<std::uint64_t> capacity;
  // With Match::exact: the topic is wanted without subscribers, which elects a leader.
  bool standing = false;
  // Asked at each heartbeat for a number from 0 (idle) to 1 (full).
  std::function<double()> load;
};

// A topic that needs an owner, to answer at once or later. Copies stand for the same offer, and
// only the first answer counts. If the last copy goes without one, the answer is busy().
// No answer waits for the router, or minds a session that has ended.
class Offer {
 public:
  class Impl;
  explicit Offer(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  const std::string& topic() const;
  std::uint64_t subscribers() const;

  // `on_start` runs once the topic is yours, and `on_stop` once when it no longer is. Neither runs
  // if the answer came too late. The reason is the router's, or "released", "stopped" or
  // "session_ended".
  void accept(std::function<void(std::uint64_t epoch)> on_start,
              std::function<void(std::string_view reason)> on_stop) const;
  // Ask again later: by default, after the realm's `rediscover`.
  void busy(std::optional<std::chrono::milliseconds> retry = {}) const;
  // Do not ask again until Provider::ready().
  void unsupported() const;

 private:
  std::shared_ptr<Impl> impl_;
};

// One listener. Copies stand for the same one, and dropping them changes nothing. A method waits
// for the router's answer, and throws Error if that is a refusal or the session has ended.
class Provider {
 public:
  class Impl;
  explicit Provider(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  // It changes when the client reconnects.
  std::uint64_t listener_id() const;

  // Takes back every refusal.
  void ready() const;
  // Gives up one topic. Other listeners are asked first.
  void release(std::string_view topic) const;
  // Gives up every topic now, and gets no more offers.
  void stop() const;
  // Like stop(), but keeps each topic until another listener has it or all have refused. A handler
  // that waits here holds up the heartbeat, so call it from another thread.
  void drain() const;

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace spillway
