#include "cluster/store/events/in_doubt.hpp"

namespace spillway::cluster::jetstore {
namespace {

// Scans each subject in order, and all the subjects concurrently.
struct InDoubtScan : std::enable_shared_from_this<InDoubtScan> {
  InDoubtScan(JetStreamStream& where, InDoubtAppends what, Callback<StoredAppends> to)
      : storage(where), appends(std::move(what)), callback(std::move(to)) {}

  void begin(const nats::ApiResult& info) {
    if (!info) return callback(failure_of(info.error()));
    last = nats::number_at(nats::object_at(*info, "state"), "last_seq");
    walks = appends.subjects.size();
    for (const std::string& subject : appends.subjects) walk(subject, appends.after + 1);
  }

  void walk(const std::string& subject, std::uint64_t from) {
    if (from > last || failure || stored.size() == appends.ids.size()) return end_walk();
    storage.requester.once.call(
        "STREAM.MSG.GET." + storage.events(), {{"seq", from}, {"next_by_subj", subject}},
        kAttemptTimeout, [self = shared_from_this(), &subject](const nats::ApiResult& reply) {
          self->examine(subject, nats::found_in(reply));
        });
  }

  void examine(const std::string& subject, const Expected<Found, nats::ApiError>& found) {
    if (!found) failure = failure_of(found.error());
    if (!found || !*found) return end_walk();
    const nats::StoredMessage& message = **found;
    if (appends.ids.contains(message.id)) stored.emplace(message.id, message.sequence);
    walk(subject, message.sequence + 1);
  }

  void end_walk() {
    if (--walks > 0) return;
    if (failure) return callback(*failure);
    callback(std::move(stored));
  }

  JetStreamStream& storage;
  const InDoubtAppends appends;
  Callback<StoredAppends> callback;
  std::uint64_t last = 0;
  std::size_t walks = 0;
  StoredAppends stored;
  std::optional<Failure> failure;
};

}  // namespace

void resolve_in_doubt(JetStreamStream& storage, InDoubtAppends appends,
                      Callback<StoredAppends> callback) {
  const auto scan = std::make_shared<InDoubtScan>(storage, std::move(appends), std::move(callback));
  storage.requester.once.call("STREAM.INFO." + storage.events(), {}, kAttemptTimeout,
                              [scan](const nats::ApiResult& info) { scan->begin(info); });
}

}  // namespace spillway::cluster::jetstore
