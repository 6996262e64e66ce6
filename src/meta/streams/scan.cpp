#include "meta/streams/scan.hpp"

#include <algorithm>
#include <memory>

namespace spillway::meta::streams {
namespace {

using store::streams::Page;

constexpr std::size_t kMostBytes = std::size_t{4} << 20;
constexpr std::size_t kSearchPage = 1000;

struct Scanner : std::enable_shared_from_this<Scanner> {
  Scanner(Context& shared, Scan wish, Reply answer, std::function<void(Session&, Found&)> next)
      : context(shared), request(std::move(wish)), reply(answer), then(std::move(next)) {}

  void ask(std::size_t count) {
    context.store.read(request.stream, {request.span, {count, kMostBytes - bytes}, request.reverse},
                       context.answering<Page>(
                           reply, [self = shared_from_this()](Page& page) { self->take(page); }));
  }

  void take(Page& page) {
    Session* reader = context.realm.find(request.reader);
    if (reader == nullptr) return;
    Span& rest = request.span;
    found.held = page.held;
    rest = {std::max(rest.first, page.held.first), std::min(rest.last, page.held.last)};
    for (Event& event : page.events) {
      if (is_full()) break;
      rest = request.reverse ? Span{rest.first, event.sequence - 1}
                             : Span{event.sequence + 1, rest.last};
      if (request.wanted && !request.wanted(event)) continue;
      if (!context.readers.admits(*reader, event)) continue;
      bytes += event.size();
      found.events.push_back(std::move(event));
    }
    found.cut_short = rest.first <= rest.last;
    if (!found.cut_short || is_full() || page.events.empty()) return then(*reader, found);
    if (!context.stopping) ask(kSearchPage);
  }

  bool is_full() const { return found.events.size() >= request.limit || bytes >= kMostBytes; }

  Context& context;
  Scan request;
  Reply reply;
  std::function<void(Session&, Found&)> then;
  Found found;
  std::size_t bytes = 0;
};

}  // namespace

void scan(Context& context, Scan request, Reply reply, std::function<void(Session&, Found&)> then) {
  const std::size_t limit = request.limit;
  std::make_shared<Scanner>(context, std::move(request), reply, std::move(then))->ask(limit);
}

}  // namespace spillway::meta::streams
