// Collects the stored events that one session may see. It reads a page at a time, so that a long
// search neither blocks the store nor uses much memory. Called on the realm's thread.
#pragma once

#include <functional>

#include "streams/context.hpp"
#include "streams/corrupt_events.hpp"

namespace spillway::streams {

struct Scan {
  SessionId reader{};
  std::string stream;
  SequenceRange range{1, kMaxId};
  std::size_t limit = 0;
  Filter filter;
  bool reverse = false;
  std::function<bool(const Event&)> wanted;  // null for all
};

struct ScanResult {
  std::vector<Event> events;
  CorruptEvents corrupt;
  SequenceRange retained;  // `last` is as of the first page, since the scan goes no further
  bool cut_short = false;  // by the count or size limit, before the end of the range
};

// Sends ERROR if the store fails. Stops if the reader has left.
void scan(Context& context, Scan request, Reply reply,
          std::function<void(Session&, ScanResult&)> then);

}  // namespace spillway::streams
