#include "cluster/store/events/appender.hpp"

#include <algorithm>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "cluster/store/events/in_doubt.hpp"

namespace spillway::cluster::jetstore {
namespace {

using Outcome = AppendResult::Outcome;

constexpr BatchLimit kMaxBatch{2048, std::size_t{4} << 20};
// Well within both NATS's duplicate window and the RetentionSweeper's grace period for chunks.
constexpr std::chrono::seconds kMaxBatchTime{30};
// What NATS stores beside a body: subject, headers and envelope.
constexpr std::size_t kMessageOverhead = 256;
constexpr unsigned kMaxWaitsForKey = 5;
constexpr unsigned kMaxUsedIds = 256;
constexpr std::string_view kUnsettled =
    "NATS has an earlier attempt at this append, and has not stored it";

bool is_final(const nats::ApiError& error) {
  if (error.is_full) return error.code != 0;
  return error.cause.kind == ClusterError::Kind::refused && error.code != nats::kIdInProcess;
}

// NATS reports the last sequence only in the error's text: "wrong last sequence: 7".
std::uint64_t number_at_end_of(std::string_view text) {
  return parse_number<std::uint64_t>(text.substr(text.find_last_not_of("0123456789") + 1))
      .value_or(0);
}

}  // namespace

std::string Appender::Item::id() const {
  if (!key) return name;
  return used_ids == 0 ? *key : *key + "." + std::to_string(used_ids);
}

bool Appender::Item::is_stored() const {
  return result && *result && (*result)->outcome == Outcome::stored;
}

Appender::Appender(JetStreamStream& storage)
    : storage_(storage),
      name_(crypto::to_hex(crypto::random_bytes(8))),
      next_batch_(storage.requester.timers, [this] { begin_batch(); }),
      next_step_(storage.requester.timers, [this] { step(); }) {}

void Appender::append(const Event& event, const AppendConditions& conditions,
                      Callback<AppendResult> callback) {
  Item item{Envelope::of(event),    name_ + std::to_string(++accepted_),
            std::nullopt,           conditions.expected_last,
            conditions.lease_check, std::move(callback)};
  if (conditions.key) {
    item.key = "k" + crypto::to_hex(crypto::sha256(*conditions.key).substr(0, 16));
  }
  waiting_.push_back(std::move(item));
  if (batch_.empty() && !next_batch_.running()) next_batch_.start({});
}

void Appender::after_appends(Done done) {
  if (settled_ == accepted_) return done(kDone);
  watchers_.emplace_back(accepted_, std::move(done));
}

void Appender::begin_batch() {
  if (!batch_.empty() || waiting_.empty()) return;
  for (std::size_t bytes = 0;
       !waiting_.empty() && batch_.size() < kMaxBatch.count && bytes < kMaxBatch.bytes;
       waiting_.pop_front()) {
    bytes += waiting_.front().envelope.body.size();
    batch_.push_back(std::move(waiting_.front()));
  }
  storage_.open([this](const Expected<std::monostate>& opened) {
    if (!opened) return fail_all(opened.error());
    began_ = storage_.requester.timers.now();
    last_before_batch_ = storage_.last_message();
    rewinds_before_batch_ = storage_.rewinds();
    connections_before_batch_ = storage_.requester.bus.connections();
    const std::size_t max_inline = storage_.max_inline_body();
    const std::size_t chunk_size = storage_.max_chunk_size();
    for (Item& item : batch_) {
      const std::size_t size = item.envelope.body.size();
      if (size <= max_inline) continue;
      item.chunk_size = chunk_size;
      item.chunks.resize((size + chunk_size - 1) / chunk_size);
    }
    claim_space();
  });
}

// If the stream has `max_bytes`, NATS has already reserved space for its events, but not for their
// chunked bodies.
void Appender::claim_space() {
  std::uint64_t in_events = 0;
  std::uint64_t in_bodies = 0;
  for (const Item& item : batch_) {
    (item.chunks.empty() ? in_events : in_bodies) += item.envelope.body.size();
    in_events += kMessageOverhead;
    in_bodies += kMessageOverhead * item.chunks.size();
  }
  const auto claim = [this](const std::string& stream, std::uint64_t bytes, bool only_large) {
    if (bytes == 0) return;
    ++pending_replies_;
    storage_.reserve.claim(stream, bytes, [this, only_large](const Expected<std::monostate>& room) {
      for (Item& item : batch_) {
        if (!room && !(only_large && item.chunks.empty())) item.result = room.error();
      }
      on_reply();
    });
  };
  ++pending_replies_;
  claim(storage_.events(), storage_.retention().max_bytes ? 0 : in_events, false);
  claim(storage_.bodies(), in_bodies, true);
  on_reply();
}

void Appender::step() {
  if (storage_.requester.timers.now() - began_ > kMaxBatchTime) {
    return fail_all({"NATS, or this node, has been too slow to store the event"});
  }
  const auto each = [this](auto is_meant, auto action) {
    for (Item& item : batch_) {
      if (!item.result && is_meant(item)) (this->*action)(item);
    }
    return pending_replies_ > 0;
  };
  if (look_up_in_doubt() || check_conflicts()) return;
  fail_overtaken();
  fail_fenced();
  if (each([](const Item& item) { return !item.chunks.empty(); }, &Appender::upload)) return;
  if (each([](const Item& /*any*/) { return true; }, &Appender::send)) return;
  end_batch(kDone);
}

// Starts looking up the appends that are in doubt. Returns false if there are none.
bool Appender::look_up_in_doubt() {
  if (rewinds_before_batch_ != storage_.rewinds()) {
    last_before_batch_ = std::min(last_before_batch_, storage_.kept() - storage_.state().offset);
  }
  InDoubtAppends appends{last_before_batch_};
  for (const Item& item : batch_) {
    if (item.result || !item.in_doubt) continue;
    appends.ids.insert(item.id());
    appends.subjects.insert(storage_.event_subject(item.envelope.publication, "*"));
  }
  if (appends.ids.empty()) return false;
  ++pending_replies_;
  resolve_in_doubt(storage_, std::move(appends), [this](const Expected<StoredAppends>& stored) {
    if (!stored) retryable_failure_ = stored.error();
    for (Item& item : batch_) {
      if (!stored || item.result || !std::exchange(item.in_doubt, false)) continue;
      if (const auto found = stored->find(item.id()); found != stored->end()) {
        item.key ? identify_duplicate(item, found->second)
                 : complete(item, Outcome::stored, found->second);
      }
    }
    on_reply();
  });
  return true;
}

// From 2.12 on, NATS compares with the last message that it has proposed, which may never be
// committed. So this queries the stream, and resends an append whose expected sequence still
// matches.
bool Appender::check_conflicts() {
  const auto is_unchecked = [](const Item& item) { return !item.result && item.conflict; };
  if (std::ranges::none_of(batch_, is_unchecked)) return false;
  ++pending_replies_;
  storage_.query_retained([this, is_unchecked](const Expected<SequenceRange>& retained) {
    if (!retained) retryable_failure_ = retained.error();
    for (Item& item : batch_) {
      if (!retained || !is_unchecked(item)) continue;
      const Sequence offset = storage_.state().offset;
      const Sequence last = std::min(*std::exchange(item.conflict, {}) + offset, retained->last);
      if (last != item.expected_last) {
        complete(item, Outcome::conflict, last - offset);
      } else {
        retryable_failure_ = Failure{"NATS has another append under way, and has not stored it"};
      }
    }
    on_reply();
  });
  return true;
}

void Appender::upload(Item& item) {
  const std::string subject = storage_.chunk_subject(item.envelope.publication, item.name);
  for (std::size_t i = 0; i < item.chunks.size(); ++i) {
    if (item.chunks[i] != 0) continue;
    ++pending_replies_;
    storage_.requester.once.store(
        subject, std::string_view(item.envelope.body).substr(i * item.chunk_size, item.chunk_size),
        {{"Nats-Msg-Id", item.name + "." + std::to_string(i)}}, 2 * kAttemptTimeout,
        [this, &item, i](const nats::ApiResult& result) {
          if (result) {
            item.chunks[i] = nats::number_at(*result, "seq");
            if (item.chunks[i] == 0) retryable_failure_ = Failure{std::string(kUnsettled)};
          } else if (is_final(result.error())) {
            item.result = failure_of(result.error());
          } else {
            retryable_failure_ = failure_of(result.error());
          }
          on_reply();
        });
  }
}

void Appender::send(Item& item) {
  const Envelope& envelope = item.envelope;
  Headers headers{{"Nats-Msg-Id", item.id()}};
  if (item.expected_last) {
    const Sequence offset = storage_.state().offset;
    headers["Nats-Expected-Last-Sequence"] =
        std::to_string(*item.expected_last >= offset ? *item.expected_last - offset : kMaxId);
  }
  const bool is_whole = item.chunks.empty();
  const std::uint64_t format = storage_.format();
  const std::string data =
      is_whole ? envelope.encode(format) : envelope.chunked(item.chunks, format).encode(format);
  ++pending_replies_;
  storage_.requester.once.store(
      storage_.event_subject(envelope.publication, is_whole ? "e" : item.name), data, headers,
      kAttemptTimeout, [this, &item](const nats::ApiResult& result) {
        on_store_result(item, result);
        on_reply();
      });
}

void Appender::on_store_result(Item& item, const nats::ApiResult& result) {
  if (result) {
    const std::uint64_t message = nats::number_at(*result, "seq");
    if (message == 0) return on_id_taken(item);
    const bool is_duplicate_key = item.key && result->contains("duplicate");
    if (is_duplicate_key && item.was_in_doubt) return identify_duplicate(item, message);
    return complete(item, is_duplicate_key ? Outcome::duplicate : Outcome::stored, message);
  }
  const nats::ApiError& error = result.error();
  if (error.code == nats::kIdInProcess) return on_id_taken(item);
  if (error.code == nats::kWrongLastSequence || error.code == nats::kWrongUnnamedSequence) {
    const std::uint64_t last =
        error.code == nats::kWrongLastSequence ? number_at_end_of(error.cause.message) : kMaxId;
    if (last <= storage_.last_message()) return complete(item, Outcome::conflict, last);
    item.conflict = last;
    return;
  }
  if (is_final(error)) {
    item.result = failure_of(error);
    return;
  }
  item.in_doubt = item.was_in_doubt = true;
  retryable_failure_ = failure_of(error);
}

// From 2.10 on, NATS reserves a message id on arrival, and answers a retry with "duplicate" before
// it has stored either. If it then refuses or loses the first, the id is unusable for two minutes.
void Appender::on_id_taken(Item& item) {
  // The expected sequence prevents a duplicate, so the append can move on to the key's next id. A
  // later append with the same key does likewise.
  if (item.expected_last && !item.was_in_doubt && item.used_ids < kMaxUsedIds) {
    ++item.used_ids;
    return;
  }
  const Failure unsettled{std::string(kUnsettled)};
  if (item.was_in_doubt || ++item.times_id_was_taken <= kMaxWaitsForKey) {
    item.in_doubt = item.was_in_doubt;
    retryable_failure_ = unsettled;
  } else {
    item.result = unsettled;
  }
}

// Finds out whether the stored message with this key is this append's own first attempt, or another
// append's. If retention has removed it, assume the former: publishing twice is better than never.
void Appender::identify_duplicate(Item& item, std::uint64_t message) {
  ++pending_replies_;
  storage_.requester.get(
      storage_.events(), {{"seq", message}}, [this, &item, message](const Expected<Found>& found) {
        if (found) {
          const auto other = Envelope::decode(*found ? (*found)->data : "");
          const bool is_own =
              !other || !*other || (*other)->publication == item.envelope.publication;
          complete(item, is_own ? Outcome::stored : Outcome::duplicate, message);
        } else {
          retryable_failure_ = found.error();
        }
        on_reply();
      });
}

void Appender::complete(Item& item, Outcome outcome, std::uint64_t message) {
  item.result = AppendResult{outcome, message + storage_.state().offset};
  retry_deadline_.reset();
}

void Appender::on_reply() {
  if (--pending_replies_ > 0) return;
  const auto failure = std::exchange(retryable_failure_, std::nullopt);
  if (!failure) return step();
  if (retry_deadline_.has_expired(storage_.requester.timers.now() - began_,
                                  storage_.requester.bus)) {
    return fail_all(*failure);
  }
  next_step_.start(kTryAgainAfter);
}

void Appender::fail_overtaken() {
  const auto last = std::find_if(batch_.rbegin(), batch_.rend(), std::mem_fn(&Item::is_stored));
  std::for_each(last, batch_.rend(), [](Item& item) {
    if (!item.result) item.result = Failure{"NATS lost the event, and has stored a later one"};
  });
}

void Appender::fail_fenced() {
  for (Item& item : batch_) {
    if (item.result || !item.lease_check || item.lease_check()) continue;
    item.result =
        Failure{"the publisher lost the topic with its node's lease, before NATS had the event"};
  }
}

void Appender::fail_all(const Failure& failure) {
  std::ranges::move(waiting_, std::back_inserter(batch_));
  waiting_.clear();
  for (Item& item : batch_) {
    if (!item.result) item.result = failure;
  }
  end_batch(failure);
}

void Appender::publish_growth(const std::vector<Item>& batch) {
  // After a rewind, NATS may have lost what it acknowledged earlier in the batch.
  if (rewinds_before_batch_ != storage_.rewinds()) return;
  // So it may after an outage, before that is detected, and a wrong topic would hide an event.
  const bool was_steady = connections_before_batch_ == storage_.requester.bus.connections() &&
                          std::ranges::none_of(batch, &Item::was_in_doubt);
  const Sequence offset = storage_.state().offset;
  Sequence last = 0;
  JetStreamStream::Topics topics;
  for (const Item& item : batch) {
    if (!item.result.value()) continue;
    const Sequence sequence = (*item.result)->sequence;
    last = std::max(last, sequence);
    if (was_steady && item.is_stored())
      topics.emplace_back(sequence - offset, item.envelope.topic());
  }
  if (last > storage_.known_range().last || !topics.empty())
    storage_.publish_growth(last - offset, std::move(topics));
}

void Appender::end_batch(const Expected<std::monostate>& how) {
  std::vector<Item> batch = std::exchange(batch_, {});
  publish_growth(batch);
  settled_ += batch.size();
  for (Item& item : batch) item.callback(std::move(item.result.value()));
  for (; !watchers_.empty() && watchers_.front().first <= settled_; watchers_.pop_front()) {
    watchers_.front().second(how);
  }
  if (!waiting_.empty()) next_batch_.start({});
}

}  // namespace spillway::cluster::jetstore
