#include "cluster/store/site.hpp"

#include <algorithm>
#include <utility>

#include "cluster/names.hpp"
#include "policy/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

// Each removal of an event makes NATS look for the next one on its subject.
constexpr std::uint64_t kSubjects = 64;
constexpr std::size_t kLargestChunk = std::size_t{256} << 10;
constexpr std::size_t kRoomForHeaders = 768;
// Holds the message of any one event.
constexpr std::uint64_t kLeastBytesLimit = 2048;

std::int64_t nanoseconds_of(std::chrono::milliseconds time) {
  constexpr std::chrono::milliseconds kLongest = std::chrono::years{200};
  return std::chrono::nanoseconds{std::min(time, kLongest)}.count();
}

}  // namespace

Site::Site(const Surroundings& around, std::string stream, std::function<void(Sequence)> on_growth)
    : caller(around.bus, around.timers),
      ledger_(around.ledger),
      name_(std::move(stream)),
      events_(around.prefix + "_events_" + token_of(name_)),
      bodies_(around.prefix + "_bodies_" + token_of(name_)),
      notes_(around.prefix + ".grown." + token_of(name_)),
      replicas_(around.replicas),
      on_growth_(std::move(on_growth)),
      subscription_(around.bus.subscribe(notes_, [this](const BusMessage& note) {
        if (const auto message = unpack<std::uint64_t>(note.data); message && exists_)
          reach(*message);
      })) {}

std::string Site::event_subject(PublicationId publication, std::string_view body) const {
  return fmt::format("{}.{}.{}", events_, number(publication) % kSubjects, body);
}

std::string Site::chunk_subject(PublicationId publication, std::string_view body) const {
  return fmt::format("{}.{}.{}", bodies_, number(publication) % kSubjects, body);
}

std::string Site::event_subject_for(std::string_view chunk_subject) const {
  return events_ +
         std::string(chunk_subject.substr(std::min(bodies_.size(), chunk_subject.size())));
}

std::size_t Site::largest_chunk() const {
  return std::clamp(caller.bus.max_payload(), kRoomForHeaders + 256,
                    kRoomForHeaders + kLargestChunk) -
         kRoomForHeaders;
}

// NATS would remove even the newest event if that alone were past the limit.
std::size_t Site::largest_inline_body() const {
  const auto bytes = retention().max_bytes;
  if (!bytes) return largest_chunk();
  return std::min<std::uint64_t>(largest_chunk(),
                                 std::max(*bytes, kLeastBytesLimit) - kRoomForHeaders);
}

Span Site::known() const {
  const StreamState& shared = state();
  const Sequence first = std::max(messages_.first + shared.offset, shared.first);
  return {first, std::max(messages_.last + shared.offset, first - 1)};
}

void Site::open(const Done& done) {
  ledger_.when_open(or_fail<std::monostate>(done, [this, done](std::monostate) {
    if (exists_) return done(kDone);
    opening_.push_back(done);
    if (opening_.size() > 1) return;
    const Value more{{"deny_purge", true},
                     {"duplicate_window", nanoseconds_of(store::streams::kKeyWindow)}};
    ensure({events_, {events_ + ".>"}, replicas_, "events", kFormat, more}, [this, more] {
      ensure({bodies_, {bodies_ + ".>"}, replicas_, "bodies", kFormat, more}, [this] {
        exists_ = true;
        for (const Done& waiting : std::exchange(opening_, {})) waiting(kDone);
      });
    });
  }));
}

void Site::ensure(const nats::StreamSpec& spec, std::function<void()> then) {
  caller.persist(
      [this, spec](nats::ApiAnswer answer) {
        caller.once.ensure_stream(spec, kAttemptTimeout, std::move(answer));
      },
      [this, then = std::move(then)](const nats::ApiResult& result) {
        trouble_ = result ? std::nullopt : std::optional(result.error().trouble);
        if (result) return then();
        for (const Done& waiting : std::exchange(opening_, {})) waiting(failure_of(result.error()));
      });
}

void Site::ask_held(const Answer<Span>& answer) {
  open(or_fail<std::monostate>(answer, [this, answer](std::monostate) {
    to_ask_.push_back(answer);
    ask();
  }));
}

void Site::ask() {
  if (asking_ || to_ask_.empty()) return;
  asking_ = true;
  caller.call("STREAM.INFO." + events_, {},
              [this, answers = std::exchange(to_ask_, {})](const Expected<Value>& info) mutable {
                if (info) learn(*info);
                // Those who came meanwhile have waited for the same quorum.
                if (!info)
                  std::ranges::move(std::exchange(to_ask_, {}), std::back_inserter(answers));
                for (const auto& answer : answers) {
                  info ? answer(known()) : answer(info.error());
                }
                asking_ = false;
                ask();
              });
}

void Site::adjust(const Done& done) {
  ask_held(or_fail<Span>(done, [this, done](Span) {
    if (has_limits()) return done(kDone);
    Value config = config_;
    config.update(limits());
    caller.persist(
        [this, config](nats::ApiAnswer answer) {
          caller.once.call("STREAM.UPDATE." + events_, config, kAttemptTimeout, std::move(answer));
        },
        [this, done](const nats::ApiResult& info) {
          trouble_.reset();
          if (info) {
            learn(*info);
            return done(kDone);
          }
          trouble_ = {info.error().trouble.kind,
                      fmt::format("cannot set the retention of stream {}: {}", quote(name_),
                                  info.error().trouble.message)};
          done(Failure{trouble_->message});
        });
  }));
}

void Site::poll(bool may_adjust) {
  if (!exists_ || asking_) return;
  if (may_adjust && state().definition && !has_limits()) return adjust([](const auto&) {});
  ask_held([](const auto& /*the next poll tries again*/) {});
}

void Site::announce(std::uint64_t message) {
  caller.bus.publish(notes_, pack(message));
  reach(message);
}

void Site::learn(const Value& info) {
  config_ = nats::object_at(info, "config");
  leader_ = nats::object_at(info, "cluster").value("leader", leader_);
  const Value& state = nats::object_at(info, "state");
  const std::uint64_t count = std::max<std::uint64_t>(nats::number_at(state, "messages"), 1);
  average_size_ = std::max<std::uint64_t>(nats::number_at(state, "bytes") / count, 1);
  messages_.first = std::max(messages_.first, nats::number_at(state, "first_seq"));
  reach(nats::number_at(state, "last_seq"));
}

void Site::reach(std::uint64_t message) {
  if (message <= messages_.last) return;
  messages_.last = message;
  if (on_growth_) on_growth_(known().last);
}

// NATS remembers a key no longer than an event, so a shorter age is left to the janitor.
Value Site::limits() const {
  const auto [age, bytes, count] = retention();
  const auto or_none = [](std::optional<std::uint64_t> limit, std::uint64_t least) {
    return limit ? static_cast<std::int64_t>(std::clamp(*limit, least, kMaxId)) : -1;
  };
  constexpr std::chrono::milliseconds kShortestAge = store::streams::kKeyWindow;
  return {{"max_age", age ? nanoseconds_of(std::max(*age, kShortestAge)) : 0},
          {"max_bytes", or_none(bytes, kLeastBytesLimit)},
          {"max_msgs", or_none(count, 1)}};
}

bool Site::has_limits() const {
  Value wanted = config_;
  wanted.update(limits());
  return wanted == config_;
}

}  // namespace spillway::cluster::jetstore
