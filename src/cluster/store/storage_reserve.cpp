#include "cluster/store/storage_reserve.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "cluster/names.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20;
// Covers the logs' growth until their next snapshots, and concurrent writes by several nodes.
constexpr std::uint64_t kSpareBytes = 8 * kMebibyte;
// A log may hold its state three times: as entries, and in two snapshots.
constexpr std::uint64_t kCopiesInLog = 3;
// Reserved beyond what is needed, so that the reservation seldom changes.
constexpr std::uint64_t kMinHeadroom = 8 * kMebibyte;
constexpr std::uint64_t kMaxHeadroom = 256 * kMebibyte;
constexpr std::uint64_t kMinReservation = kMebibyte / 4;
// A stream's own limit, divided by this, is kept free.
constexpr std::uint64_t kSpareShare = 8;
constexpr std::uint64_t kMaxConcurrentNodes = 3;
constexpr std::chrono::milliseconds kRefuseFor{250};
// Short, since appends wait for the measurements, and can proceed without them.
constexpr std::chrono::milliseconds kMeasureTimeout{500};

}  // namespace

StorageReserve::StorageReserve(Bus& bus, Timers& timers, const StoreStateMachine& state_machine,
                               std::string prefix, unsigned replicas)
    : timers_(timers),
      state_machine_(state_machine),
      prefix_(std::move(prefix)),
      spec_{prefix_ + "_reserve",
            {prefix_ + ".reserve"},
            replicas,
            "reserve",
            kLayout,
            Value{{"max_bytes", kMinReservation}}},
      jetstream_(bus, timers) {}

void StorageReserve::claim(const std::string& stream, std::uint64_t bytes, Done done) {
  const std::string& holder = holder_of(stream);
  FreeSpace& room = free_space_[holder];
  if (bytes <= room.credit) {
    room.credit -= bytes;
    return done(kDone);
  }
  if (timers_.now() < room.refuses_until) return done(full_error_for(holder));
  waiting_.push_back({stream, bytes, std::move(done)});
  review();
}

void StorageReserve::claim_in_log(std::uint64_t bytes, Done done) {
  claim(log_stream(prefix_, "store"), kCopiesInLog * bytes, std::move(done));
}

void StorageReserve::review() {
  if (std::exchange(reviewing_, true)) return;
  const std::vector<std::string> names = streams();
  unmeasured_ = 1;
  for (const std::string& name : names) measure(name);
  jetstream_.ensure_stream(spec_, kMeasureTimeout, [this](const nats::ApiResult& info) {
    config_ = info ? nats::object_at(*info, "config") : Value();
    if (info) {
      reserved_ = nats::number_at(config_, "max_bytes");
    } else if (info.error().is_full) {
      reserved_ = 0;
      is_short_ = true;
    } else {
      on_unknown(info.error());
    }
    if (--unmeasured_ == 0) on_measured();
  });
}

// A stream that did not answer last time is not waited for, or its election would delay the writes
// to all the others.
void StorageReserve::measure(const std::string& name) {
  const bool is_awaited = !silent_.contains(name);
  if (is_awaited) ++unmeasured_;
  jetstream_.call("STREAM.INFO." + name, {}, kMeasureTimeout, [=, this](const auto& info) {
    silent_.erase(name);
    if (info) {
      usage_[name] = {nats::number_at(nats::object_at(*info, "state"), "bytes"),
                      nats::number_at(nats::object_at(*info, "config"), "max_bytes")};
    } else if (info.error().code == nats::kNoSuchStream) {
      usage_.erase(name);
    } else {
      silent_.insert(name);
    }
    if (is_awaited && --unmeasured_ == 0) on_measured();
  });
}

void StorageReserve::release(std::function<void()> then) {
  jetstream_.ensure_stream(
      spec_, kMeasureTimeout, [this, then = std::move(then)](const nats::ApiResult& info) {
        if (!info) return then();
        config_ = nats::object_at(*info, "config");
        set_reservation(kMinReservation, [then](const auto& /*either way*/) { then(); });
      });
}

// Includes streams that are no longer configured, since their events remain.
std::vector<std::string> StorageReserve::streams() const {
  std::set<std::string> names{log_stream(prefix_, "state"), log_stream(prefix_, "store")};
  for (const auto& [name, stream] : state_machine_.state().streams) {
    names.insert(
        {events_stream(prefix_, name), bodies_stream(prefix_, name), index_stream(prefix_, name)});
  }
  for (const Claim& claim : waiting_) names.insert(claim.stream);
  return {names.begin(), names.end()};
}

const std::string& StorageReserve::holder_of(const std::string& stream) const {
  const auto found = usage_.find(stream);
  return found != usage_.end() && found->second.limit > 0 ? stream : spec_.name;
}

// Includes the space that is kept free. Zero if the holder covers no stream.
std::uint64_t StorageReserve::used_in(const std::string& holder) const {
  std::uint64_t used = 0;
  std::uint64_t spare = 0;
  for (const auto& [name, usage] : usage_) {
    if (holder_of(name) != holder) continue;
    const bool is_log =
        name == log_stream(prefix_, "state") || name == log_stream(prefix_, "store");
    used += usage.bytes * (is_log ? kCopiesInLog : 1);
    spare = usage.limit > 0 ? usage.limit / kSpareShare : kSpareBytes;
  }
  return used + spare;
}

std::uint64_t StorageReserve::free_in(const std::string& holder) const {
  const bool is_shared = holder == spec_.name;
  // Writes stop only if NATS has refused a reservation, and not if an election delays its reply.
  if (is_shared && !is_short_) return kMaxId;
  const std::uint64_t limit = is_shared ? reserved_ : usage_.at(holder).limit;
  return limit - std::min(limit, used_in(holder));
}

std::uint64_t StorageReserve::nodes() const {
  return std::max<std::uint64_t>(state_machine_.state().holders().size(), 1);
}

// Allows for other nodes that claim the same free space concurrently.
std::uint64_t StorageReserve::space_for(const Claim& claim) const {
  return claim.bytes * std::min(nodes(), kMaxConcurrentNodes);
}

Failure StorageReserve::full_error_for(const std::string& holder) const {
  if (holder != spec_.name) {
    return {fmt::format("JetStream's storage is full: the stream {} is at its max_bytes in NATS",
                        holder)};
  }
  return {
      "JetStream's storage is full, but for what the realm's logs need: shorten a stream's "
      "retention, or raise the limit of the NATS servers or of the account"};
}

void StorageReserve::on_measured() {
  in_review_ = std::exchange(waiting_, {});
  if (config_.is_null()) return settle_claims();
  const std::uint64_t used = used_in(spec_.name);
  std::uint64_t enough = used;
  for (const Claim& claim : in_review_) {
    if (holder_of(claim.stream) == spec_.name) enough += space_for(claim);
  }
  const std::uint64_t headroom = used == 0 ? 0 : std::clamp(used / 8, kMinHeadroom, kMaxHeadroom);
  const std::uint64_t ample = std::max(enough + headroom, kMinReservation);
  // Credit is given out of half of the headroom.
  enough += headroom / 2;
  if (reserved_ < enough) return grow(ample - reserved_, enough);
  is_short_ = false;
  if (reserved_ <= ample + 2 * headroom) return settle_claims();
  set_reservation(ample, [this](const auto& /*the next review tries again*/) { settle_claims(); });
}

// If NATS refuses the full amount, this reserves as much as it can, so that no other stream is
// granted space that is already in use.
void StorageReserve::grow(std::uint64_t step, std::uint64_t enough) {
  if (reserved_ >= enough || step < kMinReservation) {
    is_short_ = reserved_ < enough;
    return settle_claims();
  }
  set_reservation(reserved_ + step, [=, this](const nats::ApiResult& result) {
    if (result || result.error().is_full) return grow(step / 2, enough);
    on_unknown(result.error());
    settle_claims();
  });
}

void StorageReserve::set_reservation(std::uint64_t bytes, nats::ApiCallback callback) {
  Value config = config_;
  config["max_bytes"] = bytes;
  jetstream_.call("STREAM.UPDATE." + spec_.name, config, kMeasureTimeout,
                  [this, bytes, callback = std::move(callback)](nats::ApiResult result) {
                    if (result) reserved_ = bytes;
                    callback(std::move(result));
                  });
}

void StorageReserve::on_unknown(const nats::ApiError& error) {
  if (error.cause.kind != ClusterError::Kind::refused || error.code == nats::kNoSuchStream) return;
  is_short_ = false;
  if (std::exchange(has_warned_, true)) return;
  spdlog::warn("{} cannot reserve room for the realm's logs, so events can crowd them out: {}",
               spec_.name, error.cause.message);
}

void StorageReserve::settle_claims() {
  free_space_.clear();
  std::map<std::string, std::uint64_t> free{{spec_.name, free_in(spec_.name)}};
  for (const auto& [name, usage] : usage_) {
    if (usage.limit > 0) free[name] = free_in(name);
  }
  std::vector<std::pair<Done, Expected<std::monostate>>> responses;
  for (Claim& claim : std::exchange(in_review_, {})) {
    const std::string& holder = holder_of(claim.stream);
    if (space_for(claim) <= free.at(holder)) {
      free.at(holder) -= claim.bytes;
      responses.emplace_back(std::move(claim.done), kDone);
    } else {
      free_space_[holder].refuses_until = timers_.now() + kRefuseFor;
      responses.emplace_back(std::move(claim.done), full_error_for(holder));
    }
  }
  const std::uint64_t shares = 2 * nodes();
  for (const auto& [holder, bytes] : free) {
    const bool is_shared = holder == spec_.name;
    const std::uint64_t spare = is_shared ? kSpareBytes : usage_.at(holder).limit / kSpareShare;
    free_space_[holder].credit = std::min({bytes, spare, kSpareBytes}) / shares;
  }
  reviewing_ = false;
  std::deque<Claim> late = std::exchange(waiting_, {});
  for (auto& [done, result] : responses) done(std::move(result));
  for (Claim& one : late) claim(one.stream, one.bytes, std::move(one.done));
}

}  // namespace spillway::cluster::jetstore
