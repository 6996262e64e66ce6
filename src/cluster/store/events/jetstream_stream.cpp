#include "cluster/store/events/jetstream_stream.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "cluster/names.hpp"

namespace spillway::cluster::jetstore {
namespace {

// Kept small: each removal of an event makes NATS look for the next event on its subject.
constexpr std::uint64_t kSubjects = 64;
constexpr std::size_t kMaxChunk = std::size_t{256} << 10;
constexpr std::size_t kRoomForHeaders = 768;
// Large enough for the message of any one event.
constexpr std::uint64_t kMinBytesLimit = 2048;

std::int64_t nanoseconds_of(std::chrono::milliseconds time) {
  constexpr std::chrono::milliseconds kMaxAge = std::chrono::years{200};
  return std::chrono::nanoseconds{std::min(time, kMaxAge)}.count();
}

}  // namespace

JetStreamStream::JetStreamStream(const Dependencies& deps, std::string stream, Observers observers)
    : requester(deps.bus, deps.timers),
      reserve(deps.reserve),
      state_machine_(deps.state_machine),
      name_(std::move(stream)),
      events_(events_stream(deps.prefix, name_)),
      bodies_(bodies_stream(deps.prefix, name_)),
      growth_subject_(deps.prefix + ".grown." + token_of(name_)),
      replicas_(deps.replicas),
      nats_streams_(deps.nats_streams),
      observers_(std::move(observers)),
      subscription_(deps.bus.subscribe(
          growth_subject_, [this](const BusMessage& notice) { on_notice(notice.data); })) {}

std::string JetStreamStream::event_subject(PublicationId publication, std::string_view body) const {
  return fmt::format("{}.{}.{}", events_, number(publication) % kSubjects, body);
}

std::string JetStreamStream::chunk_subject(PublicationId publication, std::string_view body) const {
  return fmt::format("{}.{}.{}", bodies_, number(publication) % kSubjects, body);
}

std::string JetStreamStream::event_subject_for(std::string_view chunk_subject) const {
  return events_ +
         std::string(chunk_subject.substr(std::min(bodies_.size(), chunk_subject.size())));
}

std::size_t JetStreamStream::max_chunk_size() const {
  return std::clamp(requester.bus.max_payload(), kRoomForHeaders + 256,
                    kRoomForHeaders + kMaxChunk) -
         kRoomForHeaders;
}

// NATS would remove even the newest event if that event alone exceeded the byte limit.
std::size_t JetStreamStream::max_inline_body() const {
  const auto bytes = retention().max_bytes;
  if (!bytes) return max_chunk_size();
  return std::min<std::uint64_t>(max_chunk_size(),
                                 std::max(*bytes, kMinBytesLimit) - kRoomForHeaders);
}

SequenceRange JetStreamStream::span_to(std::uint64_t message) const {
  const StreamState& shared = state();
  const Sequence first = std::max(messages_.first + shared.offset, shared.first);
  return {first, std::max(message + shared.offset, first - 1)};
}

Failure JetStreamStream::rewound() const {
  return {
      fmt::format("NATS has lost the events of stream {} after sequence {}", quote(name_), kept_)};
}

bool JetStreamStream::is_present() const {
  const std::uint64_t connection = requester.bus.connections();
  return exists_ && !requester.bus.error() && events_seen_on_ == connection &&
         bodies_seen_on_ == connection;
}

void JetStreamStream::open(const Done& done) {
  state_machine_.when_open(or_fail(done, [this, done] {
    if (exists_) return done(kDone);
    opening_.push_back(done);
    if (opening_.size() > 1) return;
    ensure(spec_of(events_, "events"), [this] {
      events_seen_on_ = requester.bus.connections();
      ensure(spec_of(bodies_, "bodies"), [this] {
        bodies_seen_on_ = requester.bus.connections();
        exists_ = true;
        for (const Done& waiting : std::exchange(opening_, {})) waiting(kDone);
      });
    });
  }));
}

nats::StreamSpec JetStreamStream::spec_of(const std::string& stream, std::string purpose) const {
  const Value extra_config{{"deny_purge", true},
                           {"duplicate_window", nanoseconds_of(store::kKeyWindow)}};
  return {stream,  {stream + ".>"}, replicas_,    std::move(purpose),
          kLayout, extra_config,    nats_streams_};
}

void JetStreamStream::ensure(const nats::StreamSpec& spec, std::function<void()> then) {
  requester.with_retries(
      [this, spec](nats::ApiCallback callback) {
        requester.once.ensure_stream(spec, kAttemptTimeout, std::move(callback));
      },
      [this, then = std::move(then)](const nats::ApiResult& result) {
        error_ = result ? std::nullopt : std::optional(result.error().cause);
        if (result) return then();
        for (const Done& waiting : std::exchange(opening_, {})) waiting(failure_of(result.error()));
      });
}

void JetStreamStream::query_retained(const Callback<SequenceRange>& callback) {
  open(or_fail(callback, [this, callback] {
    waiting_queries_.push_back(callback);
    ask();
  }));
}

void JetStreamStream::ask() {
  if (querying_ || waiting_queries_.empty()) return;
  querying_ = true;
  running_queries_ = std::exchange(waiting_queries_, {});
  // The store's state may refer to events that were lost before this node started.
  const Sequence reached =
      state_machine_.is_current() ? state_machine_.state().reached_in(name_) : 0;
  const std::uint64_t least = std::max(messages_.last, reached - std::min(reached, state().offset));
  rewind_detector_.run(least, [this](const Expected<RewindDetector::Report>& report) {
    report ? on_report(*report) : finish_queries(report.error());
  });
}

void JetStreamStream::on_report(const RewindDetector::Report& report) {
  if (report.info.is_null()) {
    on_missing(events_);
    querying_ = false;
    std::ranges::move(std::exchange(waiting_queries_, {}), std::back_inserter(running_queries_));
    for (const auto& callback : std::exchange(running_queries_, {})) query_retained(callback);
    return;
  }
  events_seen_on_ = requester.bus.connections();
  if (const auto& renumbered = report.renumbered; renumbered && observers_.on_damage) {
    observers_.on_damage({fmt::format(
        "the NATS servers {} and {} hold different events as number {} of stream {}, and the "
        "second now leads: readers may have skipped or repeated events",
        quote(renumbered->former_leader), quote(renumbered->leader),
        renumbered->message + state().offset, quote(name_))});
  }
  // If the log has lost an import's offset, every event's sequence has changed.
  const bool lost_offset =
      state_machine_.is_current() && state().offset < std::exchange(offset_, state().offset);
  const bool is_rewound = report.kept || lost_offset;
  if (is_rewound) rewind(lost_offset ? 0 : *report.kept);
  rewinds_in_log_ = state_machine_.rewinds_of(name_);
  last_checked_ = nats::number_at(nats::object_at(report.info, "state"), "last_seq");
  update_from_info(report.info);
  if (!is_rewound) return finish_queries(checked_range());
  state_machine_.propose(entry::Barrier{}, [this](const Expected<ApplyResult>& applied) {
    rewinds_in_log_ = state_machine_.rewinds_of(name_);
    applied ? finish_queries(checked_range()) : finish_queries(applied.error());
  });
}

void JetStreamStream::rewind(std::uint64_t message) {
  ++rewinds_;
  messages_ = {1, message};
  kept_ = message + state().offset;
  // If another node has already logged this rewind, the queues' cursors refer to the new events.
  const bool is_logged = state_machine_.rewinds_of(name_) != rewinds_in_log_;
  const bool is_at_rest = state_machine_.is_current() && state_machine_.is_settled();
  if (!is_logged && (!is_at_rest || state_machine_.state().reached_in(name_) > kept_)) {
    state_machine_.propose_without_timeout(entry::Rewind{name_, kept_});
  }
  if (observers_.on_rewind) observers_.on_rewind(kept_);
}

void JetStreamStream::finish_queries(const Expected<SequenceRange>& retained) {
  // Also fail the queries that arrived meanwhile, which have waited for the same quorum.
  if (!retained)
    std::ranges::move(std::exchange(waiting_queries_, {}), std::back_inserter(running_queries_));
  for (const auto& callback : std::exchange(running_queries_, {})) callback(retained);
  querying_ = false;
  ask();
}

void JetStreamStream::check_bodies_exist() {
  if (std::exchange(checking_bodies_, true)) return;
  requester.once.call("STREAM.INFO." + bodies_, {}, kAttemptTimeout, [this](const auto& info) {
    checking_bodies_ = false;
    if (info) bodies_seen_on_ = requester.bus.connections();
    if (info || info.error().code != nats::kNoSuchStream) return;
    on_missing(bodies_);
    poll(false);
  });
}

void JetStreamStream::on_missing(const std::string& stream) {
  if (!std::exchange(exists_, false)) return;
  error_ = {ClusterError::Kind::no_responders, "NATS has lost the stream " + stream};
  spdlog::error("{}: making it again", error_->message);
}

void JetStreamStream::adjust(const Done& done) {
  query_retained(
      or_fail<SequenceRange>(done, [this, done](SequenceRange) { update_limits(true, done); }));
}

void JetStreamStream::update_limits(bool may_release, const Done& done) {
  if (has_limits()) {
    error_.reset();
    return done(kDone);
  }
  Value config = config_;
  config.update(limits());
  requester.call(
      "STREAM.UPDATE." + events_, config, [this, may_release, done](const nats::ApiResult& info) {
        if (info) {
          error_.reset();
          config_ = nats::object_at(*info, "config");
          return done(kDone);
        }
        if (info.error().code == nats::kMaxBytesRequired &&
            !std::exchange(needs_max_bytes_, true)) {
          return update_limits(may_release, done);
        }
        // Setting a limit is how an operator frees a full store, but the reservation may hold all
        // the space that NATS can grant.
        if (info.error().is_full && may_release) {
          return reserve.release([this, done] {
            update_limits(false, [this, done](const Expected<std::monostate>& result) {
              reserve.review();
              done(result);
            });
          });
        }
        error_ = {info.error().cause.kind, fmt::format("cannot set the retention of stream {}: {}",
                                                       quote(name_), info.error().cause.message)};
        done(Failure{error_->message});
      });
}

void JetStreamStream::poll(bool may_adjust) {
  if (exists_) check_bodies_exist();
  if (querying_ || !opening_.empty() || !state_machine_.is_open()) return;
  const auto ignore = [](const auto& /*the next poll tries again*/) {};
  if (may_adjust && state().definition && !has_limits()) return adjust(ignore);
  query_retained(ignore);
}

// Topics that do not fit into the notice are left out, and read from their events when needed.
void JetStreamStream::publish_growth(std::uint64_t message, Topics topics) {
  on_stored(message, topics);
  if (format() == kFirstFormat) return requester.bus.publish(growth_subject_, pack(message));
  constexpr std::size_t kBytesBesideTopic = 12;
  std::size_t size = 0;
  std::erase_if(topics, [&, max_size = max_chunk_size()](const auto& one) {
    size += kBytesBesideTopic + one.second.size();
    return size > max_size;
  });
  requester.bus.publish(growth_subject_, pack(std::pair(message, std::move(topics)), kFormat));
}

void JetStreamStream::on_notice(std::string_view notice) {
  if (!exists_) return;
  if (format_of(notice) == kFirstFormat) {
    if (const auto message = unpack<std::uint64_t>(notice)) advance_to(*message);
  } else if (const auto stored = unpack<std::pair<std::uint64_t, Topics>>(notice)) {
    on_stored(stored->first, stored->second);
  }
}

void JetStreamStream::on_stored(std::uint64_t message, const Topics& topics) {
  if (observers_.on_topic && state_machine_.is_current()) {
    const Sequence offset = state().offset;
    for (const auto& [stored, topic] : topics) observers_.on_topic(stored + offset, topic);
  }
  advance_to(message);
}

void JetStreamStream::update_from_info(const Value& info) {
  config_ = nats::object_at(info, "config");
  const Value& state = nats::object_at(info, "state");
  const std::uint64_t count = std::max<std::uint64_t>(nats::number_at(state, "messages"), 1);
  average_size_ = std::max<std::uint64_t>(nats::number_at(state, "bytes") / count, 1);
  messages_.first = std::max(messages_.first, nats::number_at(state, "first_seq"));
  advance_to(nats::number_at(state, "last_seq"));
}

void JetStreamStream::advance_to(std::uint64_t message) {
  if (message <= messages_.last) return;
  messages_.last = message;
  if (observers_.on_growth) observers_.on_growth(known_range().last);
}

// NATS forgets a key with its event, so an age below the key window is left to RetentionSweeper.
Value JetStreamStream::limits() const {
  const auto [age, bytes, count] = retention();
  const auto or_none = [](std::optional<std::uint64_t> limit, std::uint64_t least) {
    return limit ? static_cast<std::int64_t>(std::clamp(*limit, least, kMaxId)) : -1;
  };
  constexpr std::chrono::milliseconds kMinAge = store::kKeyWindow;
  // A `max_bytes` that only the account requires is left unchanged, and must delete nothing, so
  // `discard` is "new". That would also apply to `max_msgs`, so with an event limit it stays "old",
  // and only the StorageReserve keeps the stream below `max_bytes`.
  const bool keeps_limit = needs_max_bytes_ && !bytes;
  return {{"max_age", age ? nanoseconds_of(std::max(*age, kMinAge)) : 0},
          {"max_bytes", keeps_limit ? config_.value("max_bytes", std::int64_t{-1})
                                    : or_none(bytes, kMinBytesLimit)},
          {"max_msgs", or_none(count, 1)},
          {"discard", keeps_limit && !count ? "new" : "old"}};
}

bool JetStreamStream::has_limits() const {
  Value wanted = config_;
  wanted.update(limits());
  return wanted == config_;
}

}  // namespace spillway::cluster::jetstore
