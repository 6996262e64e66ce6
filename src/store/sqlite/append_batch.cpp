#include "store/sqlite/append_batch.hpp"

#include <algorithm>
#include <utility>

#include "store/sqlite/requests.hpp"

namespace spillway::store::sqlite {
namespace {

// Their callbacks run together, so there must be few enough for one turn of the realm's loop.
constexpr std::size_t kAppendsPerBatch = 32;
constexpr std::size_t kAppendBufferBytes = 8192;
constexpr std::size_t kSizeVariation = 32;  // later events are expected to be like the first

}  // namespace

AppendBatch::AppendBatch(std::vector<StreamWrites*>& grown)
    : WriteJob(Kind::insert, kRequestOverhead), grown_(grown) {}

bool AppendBatch::has_room_for(const Event& event) const {
  return appends_.size() < kAppendsPerBatch && event.size() <= bytes_.capacity() - bytes_.size();
}

std::size_t AppendBatch::add(StreamWrites& stream, const Event& event,
                             AppendConditions&& conditions, Callback<AppendResult>&& callback) {
  if (appends_.empty()) {
    const std::size_t size = event.size() + kSizeVariation;
    const std::size_t count =
        std::clamp<std::size_t>(kAppendBufferBytes / size, 1, kAppendsPerBatch);
    bytes_.reserve(count * size);
    appends_.reserve(count);
  }
  const wamp::Payload payload = event.payload.view();
  const EventView kept{event.publication,
                       event.time,
                       keep(event.topic),
                       keep(event.attributes),
                       {payload.serializer, keep(payload.args), keep(payload.kwargs)}};
  appends_.push_back({&stream, kept, std::move(conditions), std::move(callback)});
  ++stream.pending;
  return estimate_size(event);
}

std::string_view AppendBatch::keep(std::string_view text) {
  if (text.empty()) return {};
  bytes_ += text;
  return std::string_view(bytes_).substr(bytes_.size() - text.size());
}

std::size_t AppendBatch::run(Tables& tables) {
  for (Append& append : appends_) {
    try {
      append.result = tables.events.append(append.stream->name, append.event, append.conditions);
    } catch (const DamagedRecord& error) {
      append.result = store_failure(error);
    }
  }
  return 0;
}

void AppendBatch::fail(const Failure& failure) {
  for (Append& append : appends_) append.result = failure;
}

void AppendBatch::complete() {
  for (auto& [stream, event, conditions, callback, result] : appends_) {
    --stream->pending;
    if (result && result->outcome == AppendResult::Outcome::stored &&
        std::exchange(stream->grown_to, result->sequence) == 0) {
      grown_.push_back(stream);
    }
    callback(std::move(result));
  }
}

}  // namespace spillway::store::sqlite
