#include "cluster/store/appender.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "cluster/store/recall.hpp"
#include "policy/auth/crypto.hpp"

namespace spillway::cluster::jetstore {
namespace {

using Outcome = Appended::Outcome;

constexpr Portion kLargestWave{2048, std::size_t{4} << 20};
// Well within the time for which NATS knows a message's id, and the janitor spares a new chunk.
constexpr std::chrono::seconds kLongestWave{30};
constexpr unsigned kMostWaitsForKey = 5;
constexpr unsigned kMostSpoiltIds = 256;
constexpr std::string_view kUnsettled =
    "NATS has an earlier attempt at this append, and has not stored it";

bool is_final(const nats::ApiError& error) {
  return error.trouble.kind == Trouble::Kind::refused && error.code != nats::kIdInProcess;
}

// NATS tells it only as "wrong last sequence: 7".
std::uint64_t number_at_end_of(std::string_view text) {
  text.remove_prefix(text.find_last_not_of("0123456789") + 1);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

std::string Appender::Item::id() const {
  if (!key) return name;
  return spoilt_ids == 0 ? *key : *key + "." + std::to_string(spoilt_ids);
}

bool Appender::Item::is_stored() const {
  return result && *result && (*result)->outcome == Outcome::stored;
}

Appender::Appender(Site& site)
    : site_(site),
      name_(policy::auth::to_hex(policy::auth::random_bytes(8))),
      next_wave_(site.caller.timers, [this] { begin_wave(); }),
      next_step_(site.caller.timers, [this] { step(); }) {}

void Appender::append(const Event& event, const Conditions& conditions, Answer<Appended> answer) {
  Item item{Envelope::of(event), name_ + std::to_string(++accepted_),
            std::nullopt,        conditions.expected_last,
            conditions.tenure,   std::move(answer)};
  if (conditions.key) {
    item.key = "k" + policy::auth::to_hex(policy::auth::sha256(*conditions.key).substr(0, 16));
  }
  waiting_.push_back(std::move(item));
  if (wave_.empty() && !next_wave_.running()) next_wave_.start({});
}

void Appender::after_appends(Done done) {
  if (settled_ == accepted_) return done(kDone);
  watchers_.emplace_back(accepted_, std::move(done));
}

void Appender::begin_wave() {
  if (!wave_.empty() || waiting_.empty()) return;
  for (std::size_t bytes = 0;
       !waiting_.empty() && wave_.size() < kLargestWave.count && bytes < kLargestWave.bytes;
       waiting_.pop_front()) {
    bytes += waiting_.front().envelope.body.size();
    wave_.push_back(std::move(waiting_.front()));
  }
  site_.open([this](const Expected<std::monostate>& opened) {
    if (!opened) return fail_all(opened.error());
    began_ = site_.caller.timers.now();
    last_before_wave_ = site_.last_message();
    const std::size_t largest_inline = site_.largest_inline_body();
    const std::size_t chunk_size = site_.largest_chunk();
    for (Item& item : wave_) {
      const std::size_t size = item.envelope.body.size();
      if (size <= largest_inline) continue;
      item.chunk_size = chunk_size;
      item.chunks.resize((size + chunk_size - 1) / chunk_size);
    }
    step();
  });
}

void Appender::step() {
  if (site_.caller.timers.now() - began_ > kLongestWave) {
    return fail_all({"NATS, or this node, has been too slow to store the event"});
  }
  const auto each = [this](auto is_meant, auto action) {
    for (Item& item : wave_) {
      if (!item.result && is_meant(item)) (this->*action)(item);
    }
    return unanswered_ > 0;
  };
  if (settle_doubts()) return;
  fail_overtaken();
  fail_fenced();
  if (each([](const Item& item) { return !item.chunks.empty(); }, &Appender::upload)) return;
  if (each([](const Item& /*any*/) { return true; }, &Appender::send)) return;
  end_wave(kDone);
}

// False if there are none.
bool Appender::settle_doubts() {
  Doubts doubts{last_before_wave_};
  for (const Item& item : wave_) {
    if (item.result || !item.doubtful) continue;
    doubts.ids.insert(item.id());
    doubts.subjects.insert(site_.event_subject(item.envelope.publication, "*"));
  }
  if (doubts.ids.empty()) return false;
  ++unanswered_;
  recall(site_, std::move(doubts), [this](const Expected<Recalled>& stored) {
    if (!stored) setback_ = stored.error();
    for (Item& item : wave_) {
      if (!stored || item.result || !std::exchange(item.doubtful, false)) continue;
      if (const auto found = stored->find(item.id()); found != stored->end()) {
        item.key ? recognise(item, found->second) : conclude(item, Outcome::stored, found->second);
      }
    }
    on_answer();
  });
  return true;
}

void Appender::upload(Item& item) {
  const std::string subject = site_.chunk_subject(item.envelope.publication, item.name);
  for (std::size_t i = 0; i < item.chunks.size(); ++i) {
    if (item.chunks[i] != 0) continue;
    ++unanswered_;
    site_.caller.once.store(
        subject, std::string_view(item.envelope.body).substr(i * item.chunk_size, item.chunk_size),
        {{"Nats-Msg-Id", item.name + "." + std::to_string(i)}}, 2 * kAttemptTimeout,
        [this, &item, i](const nats::ApiResult& result) {
          if (result) {
            item.chunks[i] = nats::number_at(*result, "seq");
            if (item.chunks[i] == 0) setback_ = Failure{std::string(kUnsettled)};
          } else if (is_final(result.error())) {
            item.result = failure_of(result.error());
          } else {
            setback_ = failure_of(result.error());
          }
          on_answer();
        });
  }
}

void Appender::send(Item& item) {
  const Envelope& envelope = item.envelope;
  Headers headers{{"Nats-Msg-Id", item.id()}};
  if (item.expected_last) {
    const Sequence offset = site_.state().offset;
    headers["Nats-Expected-Last-Sequence"] =
        std::to_string(*item.expected_last >= offset ? *item.expected_last - offset : kMaxId);
  }
  const bool is_whole = item.chunks.empty();
  const std::string data =
      is_whole ? pack(envelope) : pack(Envelope{envelope.publication, envelope.time, item.chunks});
  ++unanswered_;
  site_.caller.once.store(site_.event_subject(envelope.publication, is_whole ? "e" : item.name),
                          data, headers, kAttemptTimeout,
                          [this, &item](const nats::ApiResult& result) {
                            hear(item, result);
                            on_answer();
                          });
}

void Appender::hear(Item& item, const nats::ApiResult& result) {
  if (result) {
    const std::uint64_t message = nats::number_at(*result, "seq");
    if (message == 0) return on_id_taken(item);
    const bool is_keys = item.key && result->contains("duplicate");
    if (is_keys && item.was_doubtful) return recognise(item, message);
    return conclude(item, is_keys ? Outcome::duplicate : Outcome::stored, message);
  }
  const nats::ApiError& error = result.error();
  if (error.code == nats::kIdInProcess) return on_id_taken(item);
  if (error.code == nats::kWrongLastSequence) {
    return conclude(item, Outcome::conflict, number_at_end_of(error.trouble.message));
  }
  if (is_final(error)) {
    item.result = failure_of(error);
    return;
  }
  item.doubtful = item.was_doubtful = true;
  setback_ = failure_of(error);
}

// From 2.10 on, NATS takes an id when a message arrives, and calls a repeat "duplicate" before it
// has stored either. If it then refuses or loses the first, the id is spoilt for two minutes.
void Appender::on_id_taken(Item& item) {
  // The expectation keeps it single, so it may go on under the key's next id, as its repeats will.
  if (item.expected_last && !item.was_doubtful && item.spoilt_ids < kMostSpoiltIds) {
    ++item.spoilt_ids;
    return;
  }
  const Failure unsettled{std::string(kUnsettled)};
  if (item.was_doubtful || ++item.times_id_was_taken <= kMostWaitsForKey) {
    item.doubtful = item.was_doubtful;
    setback_ = unsettled;
  } else {
    item.result = unsettled;
  }
}

// The message with its key is its own first attempt, or another append's. If retention has taken
// it, it is better to be published twice than never.
void Appender::recognise(Item& item, std::uint64_t message) {
  ++unanswered_;
  site_.caller.get(
      site_.events(), {{"seq", message}}, [this, &item, message](const Expected<Found>& found) {
        if (found) {
          const auto other = unpack<Envelope>(*found ? (*found)->data : "");
          const bool is_own = !other || other->publication == item.envelope.publication;
          conclude(item, is_own ? Outcome::stored : Outcome::duplicate, message);
        } else {
          setback_ = found.error();
        }
        on_answer();
      });
}

void Appender::conclude(Item& item, Outcome outcome, std::uint64_t message) {
  item.result = Appended{outcome, message + site_.state().offset};
  patience_.renew();
}

void Appender::on_answer() {
  if (--unanswered_ > 0) return;
  const auto setback = std::exchange(setback_, std::nullopt);
  if (!setback) return step();
  if (patience_.has_ended(site_.caller.timers.now() - began_, site_.caller.bus)) {
    return fail_all(*setback);
  }
  next_step_.start(kTryAgainAfter);
}

void Appender::fail_overtaken() {
  const auto last = std::find_if(wave_.rbegin(), wave_.rend(), std::mem_fn(&Item::is_stored));
  std::for_each(last, wave_.rend(), [](Item& item) {
    if (!item.result) item.result = Failure{"NATS lost the event, and has stored a later one"};
  });
}

void Appender::fail_fenced() {
  for (Item& item : wave_) {
    if (item.result || !item.tenure || item.tenure()) continue;
    item.result =
        Failure{"the publisher lost the topic with its node's lease, before NATS had the event"};
  }
}

void Appender::fail_all(const Failure& failure) {
  std::ranges::move(waiting_, std::back_inserter(wave_));
  waiting_.clear();
  for (Item& item : wave_) {
    if (!item.result) item.result = failure;
  }
  end_wave(failure);
}

void Appender::end_wave(const Expected<std::monostate>& how) {
  std::vector<Item> wave = std::exchange(wave_, {});
  Sequence last = 0;
  for (const Item& item : wave) {
    if (item.result.value()) last = std::max(last, (*item.result)->sequence);
  }
  if (last > site_.known().last) site_.announce(last - site_.state().offset);
  settled_ += wave.size();
  for (Item& item : wave) item.answer(std::move(item.result.value()));
  for (; !watchers_.empty() && watchers_.front().first <= settled_; watchers_.pop_front()) {
    watchers_.front().second(how);
  }
  if (!waiting_.empty()) next_wave_.start({});
}

}  // namespace spillway::cluster::jetstore
