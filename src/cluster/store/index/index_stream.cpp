#include "cluster/store/index/index_stream.hpp"

#include <algorithm>
#include <utility>

#include "cluster/names.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::chrono::seconds kIndexReadTimeout{1};
constexpr std::chrono::seconds kLeaveSilentFor{3};
constexpr std::size_t kMaxRecordBytes = std::size_t{256} << 10;
constexpr std::size_t kRecordOverhead = 128;
constexpr std::uint64_t kExpiredAtOnce = 32;
// Where the account requires `max_bytes`, an index gets this fraction of what a stream gets.
constexpr std::size_t kIndexShare = 4;

nats::ApiCallback as_api_callback(Done done) {
  return [done = std::move(done)](const nats::ApiResult& result) {
    result ? done(kDone) : done(failure_of(result.error()));
  };
}

}  // namespace

void ask_all(std::size_t count, const std::function<void(std::size_t, Done)>& ask, Done done) {
  struct Replies {
    std::size_t open;
    Done done;
    Expected<std::monostate> result = kDone;
  };
  const auto all = std::make_shared<Replies>(Replies{count + 1, std::move(done)});
  const Done on_reply = [all](const Expected<std::monostate>& result) {
    if (!result) all->result = result;
    if (--all->open == 0) all->done(all->result);
  };
  for (std::size_t i = 0; i < count; ++i) ask(i, on_reply);
  on_reply(kDone);
}

IndexStream::IndexStream(const JetStreamStream::Dependencies& deps, const std::string& stream)
    : bus_(deps.bus),
      timers_(deps.timers),
      reserve_(deps.reserve),
      spec_{index_stream(deps.prefix, stream),
            {index_stream(deps.prefix, stream) + ".>"},
            deps.replicas,
            "index",
            kLayout,
            Value{{"deny_purge", true}},
            deps.nats_streams * kIndexShare},
      jetstream_(bus_, timers_) {}

std::size_t IndexStream::max_body() const {
  return std::clamp(bus_.max_payload(), kRecordOverhead, kMaxRecordBytes) - kRecordOverhead;
}

void IndexStream::create(const Done& done) {
  jetstream_.ensure_stream(spec_, kAttemptTimeout, as_api_callback(done));
}

void IndexStream::get(const std::string& name, const Callback<FoundRecord>& callback) {
  ask({{"last_by_subj", spec_.name + "." + name}}, callback);
}

void IndexStream::ask(const Value& query, const Callback<FoundRecord>& callback) {
  if (timers_.now() < silent_until_) return callback(Failure{"the index has not answered"});
  const auto decode = [this, callback](const nats::ApiResult& reply) {
    const auto found = nats::found_in(reply);
    if (!found && found.error().code != nats::kNoSuchStream) {
      silent_until_ = timers_.now() + kLeaveSilentFor;
      return callback(failure_of(found.error()));
    }
    const auto bytes = found && *found ? without_checksum((*found)->data) : std::nullopt;
    auto record = unpack<Record>(bytes.value_or(""));
    callback(record ? FoundRecord(std::move(*record)) : std::nullopt);
  };
  jetstream_.call("STREAM.MSG.GET." + spec_.name, query, kIndexReadTimeout, decode);
}

void IndexStream::put(const std::string& name, Record record, const Done& done) {
  if (record.body.size() > max_body()) record.body.clear();
  std::string data = with_checksum(pack(record, kFormat));
  const std::size_t bytes = data.size() + kRecordOverhead;
  reserve_.claim(spec_.name, bytes, or_fail(done, [this, name, data = std::move(data), done] {
                   jetstream_.store(spec_.name + "." + name, data, {}, kAttemptTimeout,
                                    as_api_callback(done));
                 }));
}

void IndexStream::expire(SequenceRange retained,
                         const Callback<std::optional<Sequence>>& callback) {
  jetstream_.call(
      "STREAM.INFO." + spec_.name, {}, kAttemptTimeout,
      [this, retained, callback](const nats::ApiResult& info) {
        if (!info && info.error().code != nats::kNoSuchStream)
          return callback(failure_of(info.error()));
        const Value state = info ? nats::object_at(*info, "state") : Value::object();
        if (nats::number_at(state, "messages") == 0) return callback(std::optional<Sequence>());
        const std::uint64_t first = nats::number_at(state, "first_seq");
        const std::uint64_t last = nats::number_at(state, "last_seq");
        expire_among({first, std::min(last, first + kExpiredAtOnce - 1)}, retained, callback);
      });
}

// Records are written in the order of their last events. One past the end is left from a rewind.
void IndexStream::expire_among(SequenceRange messages, SequenceRange retained,
                               const Callback<std::optional<Sequence>>& callback) {
  const auto lasts = std::make_shared<std::vector<Sequence>>(messages.last + 1 - messages.first);
  const auto look = [this, messages, lasts](std::size_t i, const Done& done) {
    ask({{"seq", messages.first + i}},
        or_fail<FoundRecord>(done, [lasts, i, done](const FoundRecord& record) {
          if (record) (*lasts)[i] = record->last;
          done(kDone);
        }));
  };
  const auto remove = [this, messages](std::size_t i, const Done& done) {
    jetstream_.call("STREAM.MSG.DELETE." + spec_.name,
                    {{"seq", messages.first + i}, {"no_erase", true}}, kAttemptTimeout,
                    [i, done](const nats::ApiResult& result) {
                      // Any but the first may be gone already.
                      result || i > 0 ? done(kDone) : done(failure_of(result.error()));
                    });
  };
  ask_all(lasts->size(), look, or_fail(callback, [lasts, retained, remove, callback] {
            const auto stays = std::ranges::find_if(*lasts, [&](Sequence last) {
              return last >= retained.first && last <= retained.last;
            });
            const std::optional<Sequence> oldest = stays != lasts->end() ? *stays : 0;
            ask_all(static_cast<std::size_t>(stays - lasts->begin()), remove,
                    or_fail(callback, [oldest, callback] { callback(oldest); }));
          }));
}

}  // namespace spillway::cluster::jetstore
