#include "streams/readers/scan.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace spillway::streams {
namespace {

using store::Page;

constexpr std::size_t kMaxScanBytes = std::size_t{4} << 20;
constexpr std::size_t kMinPage = 64;

struct Scanner : std::enable_shared_from_this<Scanner> {
  Scanner(Context& shared, Scan requested, Reply reply_to,
          std::function<void(Session&, ScanResult&)> next)
      : context(shared), request(std::move(requested)), reply(reply_to), then(std::move(next)) {}

  void read_page(std::size_t count) {
    context.store.read(
        request.stream,
        {request.range, {count, kMaxScanBytes - bytes}, request.reverse, request.filter},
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
    found.retained.first = page.retained.first;
    if (std::exchange(is_first_page, false)) found.retained.last = page.retained.last;
    rest = {std::max(rest.first, page.retained.first), std::min(rest.last, page.retained.last)};
    for (Event& event : page.events) {
      if (is_full()) break;
      pass(event.sequence);
      if (event.is_corrupt) {
        found.corrupt.add(request.stream, event.sequence);
        continue;
      }
      if (request.wanted && !request.wanted(event)) continue;
      if (!context.visibility.allows(*reader, event)) continue;
      bytes += event.size();
      found.events.push_back(std::move(event));
    }
    if (page.stopped_at && !is_full()) pass(*page.stopped_at);
    const bool is_searched = page.events.empty() && !page.stopped_at && !is_full();
    found.cut_short = rest.first <= rest.last && !is_searched;
    if (!found.cut_short || is_full()) return then(*reader, found);
    if (context.stopping) return;
    // With a filter, most events of a page are wanted, and each may be costly to find.
    const std::size_t missing = std::max(request.limit - found.events.size(), kMinPage);
    read_page(request.filter ? std::min(missing, kSliceItems) : kSliceItems);
  }

  void pass(Sequence sequence) {
    SequenceRange& rest = request.range;
    if (request.reverse) {
      rest.last = std::min(rest.last, sequence - 1);
    } else {
      rest.first = std::max(rest.first, sequence + 1);
    }
  }

  // An empty list means the end, so corrupt events alone do not end a scan.
  bool is_full() const {
    return found.events.size() >= request.limit || bytes >= kMaxScanBytes ||
           (found.corrupt.is_full() && !found.events.empty());
  }

  Context& context;
  Scan request;
  Reply reply;
  std::function<void(Session&, ScanResult&)> then;
  ScanResult found;
  std::size_t bytes = 0;
  bool is_first_page = true;
};

}  // namespace

void scan(Context& context, Scan request, Reply reply,
          std::function<void(Session&, ScanResult&)> then) {
  const std::size_t limit = std::min(request.limit, kSliceItems);
  std::make_shared<Scanner>(context, std::move(request), reply, std::move(then))->read_page(limit);
}

}  // namespace spillway::streams
