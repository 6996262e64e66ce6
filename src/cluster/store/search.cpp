#include "cluster/store/search.hpp"

#include <algorithm>

#include "cluster/store/envelope.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr Sequence kStretch = 512;
constexpr std::size_t kMostStretches = 64;

struct Search : std::enable_shared_from_this<Search> {
  Search(Site& where, PublicationId wanted, Span span, Answer<Located> to)
      : site(where), publication(wanted), held(span), rest(span), answer(std::move(to)) {}

  void ask() {
    while (stretches.size() < kMostStretches && rest.first <= rest.last) {
      const Sequence first = std::max(rest.first, rest.last - std::min(rest.last, kStretch - 1));
      stretches.push_back({first, rest.last});
      rest.last = first - 1;
    }
    if (stretches.empty()) return answer(Located{.held = held});
    std::vector<Value> queries;
    for (const Span& stretch : stretches) {
      queries.push_back(Value{{"seq", stretch.first - site.state().offset},
                              {"next_by_subj", site.event_subject(publication, "*")}});
    }
    site.caller.get_all(
        site.events(), queries,
        or_fail<std::vector<Found>>(
            answer, [self = shared_from_this()](const auto& found) { self->examine(found); }));
  }

  void examine(const std::vector<Found>& found) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Found& message = found[i];
      const Sequence sequence = message ? message->sequence + site.state().offset : kMaxId;
      stretches[i].first = sequence + 1;
      if (!message || sequence > held.last) continue;
      const auto envelope = unpack<Envelope>(message->data);
      if (envelope && envelope->publication == publication) {
        return answer(Located{sequence, envelope->time, held});
      }
    }
    std::erase_if(stretches, [](const Span& stretch) { return stretch.first > stretch.last; });
    ask();
  }

  Site& site;
  PublicationId publication;
  Span held;
  Span rest;
  std::vector<Span> stretches;
  Answer<Located> answer;
};

}  // namespace

void search(Site& site, PublicationId publication, Span held, Answer<Located> answer) {
  std::make_shared<Search>(site, publication, held, std::move(answer))->ask();
}

}  // namespace spillway::cluster::jetstore
