// A model of a stock client that resumes, for simulations. It outlives its connections, and checks
// its history: each event comes in order or is covered by a notice, a repeat has the same id, and
// with resume_after nothing from before that publication comes again.
#pragma once

#include <array>
#include <map>
#include <random>
#include <set>

#include "policy/checkpoint.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {

// All that was published. Each event's arguments are [publisher, serial].
class Publications {
 public:
  // Returns the topic and the arguments of a publisher's next event.
  std::pair<std::string, Value> next(std::size_t publisher, std::size_t choice) {
    static constexpr std::array<std::string_view, 3> kTopics{"t.a", "t.c", "u.b"};
    auto& own = topics[publisher];
    own.push_back(kTopics.at(choice % kTopics.size()));
    return {std::string(own.back()), Value::array({publisher, own.size() - 1})};
  }

  std::map<std::size_t, std::vector<std::string_view>> topics;
};

class ResumingClient {
 public:
  struct Options {
    std::string id;
    bool gives_resume_after = false;
    Value slow_client;
    bool renews_in_time = false;       // so one publisher's order must hold across topics
    bool notices_are_in_place = true;  // each is just before its gap, and covers no later one
  };

  ResumingClient(const Publications& published, Options options)
      : published_(published), options_(std::move(options)) {}

  FakeClient* connection() const { return connection_; }
  bool is_welcomed() const { return is_welcomed_; }
  bool has_all_subscriptions() const { return is_welcomed_ && to_subscribe_.empty(); }

  // An earlier connection is left half open.
  void connect(FakeClient& connection, realm::Realm& realm, std::mt19937& random) {
    abandon();
    connection_ = &connection;
    realm_ = &realm;
    Value extra{{"resume", options_.id}, {"slow_client", options_.slow_client}};
    if (options_.gives_resume_after && last_handled_ != 0) {
      extra["resume_after"] = last_handled_;
      earliest_repeats_[handled_] = first_handled_.at(last_handled_);
    }
    // The prefix also matches t.a, so that one publication can make two events.
    to_subscribe_ = {"t.a", "u.b", "t."};
    std::ranges::shuffle(to_subscribe_, random);
    to_subscribe_.emplace_back(realm::kOnGap);
    connection.send_message({1, "realm1", {{"roles", Value::object()}, {"authextra", extra}}});
  }

  // The client stops using its connection, and the router does not notice.
  void abandon() {
    connection_ = nullptr;
    is_welcomed_ = false;
    requested_.clear();
    patterns_.clear();
  }

  void cut() {
    if (connection_ != nullptr) connection_->disconnect();
    abandon();
  }

  void subscribe_next() {
    if (!is_welcomed_ || to_subscribe_.empty()) return;
    const std::string pattern = std::move(to_subscribe_.back());
    to_subscribe_.pop_back();
    requested_[++connection_->last_request] = pattern;
    const Value options{{"match", pattern == "t." ? "prefix" : "exact"}};
    connection_->send_message({32, connection_->last_request, options, pattern});
  }

  // Returns whether there was anything to read.
  bool read(std::size_t most, bool answers_checkpoints = true) {
    const bool had_frames = connection_ != nullptr && !connection_->inbox.empty();
    for (; most > 0 && connection_ != nullptr && !connection_->inbox.empty(); --most) {
      if (connection_->inbox.front()->kind() != FrameKind::checkpoint) {
        handle(connection_->next());
        continue;
      }
      const auto number = policy::checkpoint_in(connection_->inbox.front()->bytes());
      connection_->inbox.pop_front();
      if (answers_checkpoints) realm_->on_confirmed(connection_->id, number.value());
    }
    return had_frames;
  }

  // Call it once the client has caught up.
  void check_nothing_is_missing() {
    for (const std::string pattern : {"t.a", "u.b", "t."}) {
      for (const auto& [publisher, topics] : published_.topics) {
        account_for_gap(pattern, publisher, topics.size());
      }
    }
  }

  std::size_t delivered = 0;
  std::size_t repeats = 0;
  std::map<std::string, std::size_t> notices;  // by reason

 private:
  // One publisher's events on one subscription.
  struct Stream {
    std::size_t next = 0;      // every earlier serial is accounted for
    std::size_t required = 0;  // earlier ones were published before the first SUBSCRIBED
    bool may_have_gap = false;
    std::map<std::size_t, std::pair<std::uint64_t, std::size_t>> seen;  // id, and when handled
  };

  void handle(const Value& message) {
    if (message[0] == 2) {
      is_welcomed_ = true;
    } else if (message[0] == 33) {
      on_subscribed(requested_.at(message[1]), message[2]);
    } else {
      // Stock clients hang up on an event that comes before its SUBSCRIBED.
      REQUIRE_MESSAGE((message[0] == 36 && patterns_.contains(message[1])), message.dump());
      const std::string& pattern = patterns_.at(message[1]);
      if (pattern == realm::kOnGap) return on_notice(message[2], message[4][0]);
      on_event(pattern, message[2], message[4][0], message[4][1]);
    }
  }

  void on_subscribed(const std::string& pattern, std::uint64_t id) {
    patterns_[id] = pattern;
    if (!ever_subscribed_.insert(pattern).second) return;
    for (const auto& [publisher, topics] : published_.topics) {
      streams_[{pattern, publisher}].required = topics.size();
    }
  }

  void on_notice(std::uint64_t id, const Value& notice) {
    if (!notice_ids_.insert(id).second) return;
    ++notices[notice["reason"]];
    if (!notice["dropped"].is_null()) {
      told_dropped_[notice["topic"]] += notice["dropped"].get<std::size_t>();
      return;
    }
    for (const std::string pattern : {"t.a", "u.b", "t."}) {
      if (!notice["topic"].is_null() && notice["topic"] != pattern) continue;
      for (const auto& [publisher, topics] : published_.topics) {
        streams_[{pattern, publisher}].may_have_gap = true;
      }
    }
  }

  void on_event(const std::string& pattern, std::uint64_t id, std::size_t publisher,
                std::size_t serial) {
    INFO("event ", serial, " of publisher ", publisher, " on ", pattern);
    REQUIRE(published_.topics.at(publisher).at(serial).starts_with(pattern));
    Stream& stream = streams_[{pattern, publisher}];
    first_handled_.try_emplace(id, ++handled_);
    last_handled_ = id;
    if (const auto earlier = stream.seen.find(serial); earlier != stream.seen.end()) {
      ++repeats;
      REQUIRE(earlier->second.first == id);
      const std::size_t when = std::exchange(earlier->second.second, handled_);
      REQUIRE(when >= earliest_repeat_of(when));
      return;
    }
    REQUIRE(serial >= stream.next);
    if (options_.renews_in_time) REQUIRE(serial >= std::exchange(newest_[publisher], serial));
    account_for_gap(pattern, publisher, serial);
    stream.next = serial + 1;
    stream.seen[serial] = {id, handled_};
    ++delivered;
  }

  // The router cannot know whether a publication's second event was handled. If that one's
  // subscription is then renewed late, the repeat comes after a later resume_after.
  std::size_t earliest_repeat_of(std::size_t when) const {
    const auto next_login = earliest_repeats_.lower_bound(when);
    if (next_login == earliest_repeats_.end()) return 0;
    return options_.renews_in_time ? earliest_repeats_.rbegin()->second : next_login->second;
  }

  void account_for_gap(const std::string& pattern, std::size_t publisher, std::size_t end) {
    Stream& stream = streams_[{pattern, publisher}];
    std::size_t missing = 0;
    for (std::size_t serial = std::max(stream.next, stream.required); serial < end; ++serial) {
      missing += published_.topics.at(publisher)[serial].starts_with(pattern) ? 1U : 0U;
    }
    const bool is_covered = stream.may_have_gap;
    if (missing > 0 || options_.notices_are_in_place) stream.may_have_gap = false;
    if (missing == 0 || is_covered) return;
    REQUIRE_MESSAGE(told_dropped_[pattern] >= missing, "lost in silence on ", pattern);
    told_dropped_[pattern] -= missing;
  }

  const Publications& published_;
  const Options options_;

  FakeClient* connection_ = nullptr;
  realm::Realm* realm_ = nullptr;
  bool is_welcomed_ = false;
  std::vector<std::string> to_subscribe_;
  std::map<std::uint64_t, std::string> requested_;
  std::map<std::uint64_t, std::string> patterns_;

  std::set<std::string> ever_subscribed_;
  std::map<std::pair<std::string, std::size_t>, Stream> streams_;
  std::map<std::size_t, std::size_t> newest_;
  std::map<std::string, std::size_t> told_dropped_;
  std::set<std::uint64_t> notice_ids_;
  std::size_t handled_ = 0;
  std::map<std::uint64_t, std::size_t> first_handled_;  // by publication id
  std::uint64_t last_handled_ = 0;
  std::map<std::size_t, std::size_t> earliest_repeats_;  // by how many were handled at a login
};

}  // namespace spillway::test
