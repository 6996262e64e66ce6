#include "cluster/store/recall.hpp"

namespace spillway::cluster::jetstore {
namespace {

// Walks along each subject, and along all of them at once.
struct Recollection : std::enable_shared_from_this<Recollection> {
  Recollection(Site& where, Doubts what, Answer<Recalled> to)
      : site(where), doubts(std::move(what)), answer(std::move(to)) {}

  void begin(const nats::ApiResult& info) {
    if (!info) return answer(failure_of(info.error()));
    last = nats::number_at(nats::object_at(*info, "state"), "last_seq");
    walks = doubts.subjects.size();
    for (const std::string& subject : doubts.subjects) walk(subject, doubts.after + 1);
  }

  void walk(const std::string& subject, std::uint64_t from) {
    if (from > last || failure || stored.size() == doubts.ids.size()) return end_walk();
    site.caller.once.call("STREAM.MSG.GET." + site.events(),
                          {{"seq", from}, {"next_by_subj", subject}}, kAttemptTimeout,
                          [self = shared_from_this(), &subject](const nats::ApiResult& reply) {
                            self->examine(subject, found_in(reply));
                          });
  }

  void examine(const std::string& subject, const Expected<Found>& found) {
    if (!found) failure = found.error();
    if (!found || !*found) return end_walk();
    const StoredMessage& message = **found;
    if (doubts.ids.contains(message.id)) stored.emplace(message.id, message.sequence);
    walk(subject, message.sequence + 1);
  }

  void end_walk() {
    if (--walks > 0) return;
    if (failure) return answer(*failure);
    answer(std::move(stored));
  }

  Site& site;
  const Doubts doubts;
  Answer<Recalled> answer;
  std::uint64_t last = 0;
  std::size_t walks = 0;
  Recalled stored;
  std::optional<Failure> failure;
};

}  // namespace

void recall(Site& site, Doubts doubts, Answer<Recalled> answer) {
  const auto recollection =
      std::make_shared<Recollection>(site, std::move(doubts), std::move(answer));
  site.caller.once.call("STREAM.INFO." + site.events(), {}, kAttemptTimeout,
                        [recollection](const nats::ApiResult& info) { recollection->begin(info); });
}

}  // namespace spillway::cluster::jetstore
