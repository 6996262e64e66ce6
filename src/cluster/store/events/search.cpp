#include "cluster/store/events/search.hpp"

#include <algorithm>

#include "cluster/store/events/envelope.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr Sequence kSegmentSize = 512;
constexpr std::size_t kMaxSegments = 64;

struct Search : std::enable_shared_from_this<Search> {
  Search(JetStreamStream& where, PublicationId wanted, SequenceRange range,
         Callback<LocateResult> to)
      : storage(where),
        publication(wanted),
        retained(range),
        rest(range),
        callback(std::move(to)) {}

  void ask() {
    while (segments.size() < kMaxSegments && rest.first <= rest.last) {
      const Sequence first =
          std::max(rest.first, rest.last - std::min(rest.last, kSegmentSize - 1));
      segments.push_back({first, rest.last});
      rest.last = first - 1;
    }
    if (segments.empty()) return callback(LocateResult{.retained = retained});
    std::vector<Value> queries;
    queries.reserve(segments.size());
    for (const SequenceRange& segment : segments) {
      queries.push_back(Value{{"seq", segment.first - storage.state().offset},
                              {"next_by_subj", storage.event_subject(publication, "*")}});
    }
    storage.requester.get_all(
        storage.events(), queries,
        or_fail<std::vector<Found>>(
            callback, [self = shared_from_this()](const auto& found) { self->examine(found); }));
  }

  void examine(const std::vector<Found>& found) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Found& message = found[i];
      const Sequence sequence = message ? message->sequence + storage.state().offset : kMaxId;
      segments[i].first = sequence + 1;
      if (!message || sequence > retained.last) continue;
      const auto envelope = Envelope::decode(message->data);
      if (envelope && *envelope && (*envelope)->publication == publication) {
        return callback(LocateResult{sequence, (*envelope)->time, retained});
      }
    }
    std::erase_if(segments,
                  [](const SequenceRange& segment) { return segment.first > segment.last; });
    ask();
  }

  JetStreamStream& storage;
  PublicationId publication;
  SequenceRange retained;
  SequenceRange rest;
  std::vector<SequenceRange> segments;
  Callback<LocateResult> callback;
};

}  // namespace

void search(JetStreamStream& storage, PublicationId publication, SequenceRange retained,
            Callback<LocateResult> callback) {
  std::make_shared<Search>(storage, publication, retained, std::move(callback))->ask();
}

}  // namespace spillway::cluster::jetstore
