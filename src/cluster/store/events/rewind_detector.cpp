#include "cluster/store/events/rewind_detector.hpp"

#include <algorithm>
#include <utility>

#include "wamp/messages/options.hpp"

namespace spillway::cluster::jetstore {
namespace {

// A stream can look too short without a loss: a new leader may reply before it has applied all
// committed messages, and a replaced leader before it learns of that. Neither state lasts this long
// while a quorum's heartbeats, sent once a second, keep arriving.
constexpr std::chrono::seconds kShortfallCertainAfter{3};
constexpr std::chrono::nanoseconds kRecentlyActive = std::chrono::seconds{2};

// NATS writes times in UTC, without trailing zeros, so they sort as text without the "Z".
bool is_earlier(std::string_view time, std::string_view other) {
  return time.substr(0, time.find('Z')) < other.substr(0, other.find('Z'));
}

// An empty stream may report a zero time for its last message.
bool is_real_time(std::string_view time) { return is_earlier("1971", time); }

bool has_quorum(const Value& info) {
  std::uint64_t present = 1;
  for (const Value& replica : nats::object_at(info, "cluster").value("replicas", Value::array())) {
    const bool is_active =
        std::cmp_less(nats::number_at(replica, "active"), kRecentlyActive.count());
    if (is_active && replica.value("current", false)) ++present;
  }
  return 2 * present > nats::number_at(nats::object_at(info, "config"), "num_replicas");
}

}  // namespace

RewindDetector::RewindDetector(RetryingRequester& requester, std::string stream)
    : requester_(requester),
      stream_(std::move(stream)),
      next_try_(requester.timers, [this] { ask(); }) {}

void RewindDetector::run(std::uint64_t least, Callback<Report> callback) {
  least_ = least;
  callback_ = std::move(callback);
  report_ = {};
  began_ = requester_.timers.now();
  short_since_.reset();
  ask();
}

void RewindDetector::ask() {
  requester_.call("STREAM.INFO." + stream_, {}, [this](nats::ApiResult info) {
    if (info) return on_info(std::move(*info));
    if (info.error().code != nats::kNoSuchStream) return fail(failure_of(info.error()));
    std::exchange(callback_, nullptr)(Report{});
  });
}

void RewindDetector::on_info(Value info) {
  const Value& state = nats::object_at(info, "state");
  std::string leader = wamp::text_at(nats::object_at(info, "cluster"), "leader");
  if (leader != present_.leader) short_since_.reset();
  present_ = {std::max<std::uint64_t>(nats::number_at(state, "first_seq"), 1),
              nats::number_at(state, "last_seq"), wamp::text_at(state, "last_ts"),
              std::move(leader)};
  report_.info = std::move(info);
  if (present_.last >= least_) return compare();

  if (is_shortfall_certain()) {
    if (!former_) report_.kept = present_.last;
    return former_ ? find_kept(present_.first - 1, former_->last) : finish();
  }
  if (requester_.timers.now() - began_ < kQuorumTimeout) return next_try_.start(kTryAgainAfter);
  fail({"no quorum of NATS servers has answered: the one that did lacks the newest events"});
}

bool RewindDetector::is_shortfall_certain() {
  if (nats::number_at(nats::object_at(report_.info, "config"), "num_replicas") <= 1) return true;
  if (present_.leader.empty() || !has_quorum(report_.info)) {
    short_since_.reset();
    return false;
  }
  const Instant now = requester_.timers.now();
  if (!short_since_) short_since_ = now;
  return now - *short_since_ >= kShortfallCertainAfter;
}

// A stream that is long enough may still have been rewound, and have grown again.
void RewindDetector::compare() {
  if (!former_ || former_->last < present_.first || !is_real_time(former_->last_time)) {
    return finish();
  }
  if (former_->last == present_.last && former_->last_time == present_.last_time &&
      former_->leader == present_.leader) {
    return finish();
  }
  requester_.get(stream_, {{"seq", former_->last}}, [this](const Expected<Found>& found) {
    if (!found) return fail(found.error());
    if (!*found || (*found)->time == former_->last_time) return finish();
    if (is_earlier(former_->last_time, (*found)->time)) {
      return find_kept(present_.first - 1, former_->last - 1);
    }
    if (present_.leader != former_->leader) {
      report_.renumbered = {former_->last, former_->leader, present_.leader};
    } else {
      report_.kept = present_.first - 1;  // the server's clock has gone back too
    }
    finish();
  });
}

// A binary search: messages stored after the loss have later timestamps than any seen before it.
void RewindDetector::find_kept(std::uint64_t unchanged, std::uint64_t at_most) {
  at_most = std::min(at_most, present_.last);
  if (unchanged >= at_most) {
    report_.kept = at_most;
    return finish();
  }
  const std::uint64_t middle = at_most - (at_most - unchanged) / 2;
  requester_.get(stream_, {{"seq", middle}}, [=, this](const Expected<Found>& found) {
    if (!found) return fail(found.error());
    const bool is_new = !*found || is_earlier(former_->last_time, (*found)->time);
    is_new ? find_kept(unchanged, middle - 1) : find_kept(middle, at_most);
  });
}

void RewindDetector::finish() {
  former_ = present_;
  std::exchange(callback_, nullptr)(std::move(report_));
}

void RewindDetector::fail(const Failure& failure) { std::exchange(callback_, nullptr)(failure); }

}  // namespace spillway::cluster::jetstore
