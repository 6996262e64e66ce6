#include "streams/readers/scan.hpp"

#include <algorithm>
#include <memory>

namespace spillway::streams {
namespace {

using store::Page;

constexpr std::size_t kMaxScanBytes = std::size_t{4} << 20;

struct Scanner : std::enable_shared_from_this<Scanner> {
  Scanner(Context& shared, Scan requested, Reply reply_to,
          std::function<void(Session&, ScanResult&)> next)
      : context(shared), request(std::move(requested)), reply(reply_to), then(std::move(next)) {}

  void read_page(std::size_t count) {
    context.store.read(
        request.stream, {request.range, {count, kMaxScanBytes - bytes}, request.reverse},
        context.on_read<Page>(request.reader, reply,
                              [self = shared_from_this()](Page& page) { self->take(page); }));
  }

  void take(Page& page) {
    Session* reader = context.realm.find(request.reader);
    if (reader == nullptr) return;
    SequenceRange& rest = request.range;
    // Retention has overtaken the scan. The reader sees the gap when it asks for the rest.
    if (!request.reverse && !found.events.empty() && page.retained.first > rest.first)
      return then(*reader, found);
    found.retained = page.retained;
    rest = {std::max(rest.first, page.retained.first), std::min(rest.last, page.retained.last)};
    for (Event& event : page.events) {
      if (is_full()) break;
      rest = request.reverse ? SequenceRange{rest.first, event.sequence - 1}
                             : SequenceRange{event.sequence + 1, rest.last};
      if (request.wanted && !request.wanted(event)) continue;
      if (!context.visibility.allows(*reader, event)) continue;
      bytes += event.size();
      found.events.push_back(std::move(event));
    }
    found.cut_short = rest.first <= rest.last;
    if (!found.cut_short || is_full() || page.events.empty()) return then(*reader, found);
    if (!context.stopping) read_page(kSliceItems);
  }

  bool is_full() const { return found.events.size() >= request.limit || bytes >= kMaxScanBytes; }

  Context& context;
  Scan request;
  Reply reply;
  std::function<void(Session&, ScanResult&)> then;
  ScanResult found;
  std::size_t bytes = 0;
};

}  // namespace

void scan(Context& context, Scan request, Reply reply,
          std::function<void(Session&, ScanResult&)> then) {
  const std::size_t limit = std::min(request.limit, kSliceItems);
  std::make_shared<Scanner>(context, std::move(request), reply, std::move(then))->read_page(limit);
}

}  // namespace spillway::streams
