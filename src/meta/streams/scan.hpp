// Gathers the stored events that one session may see, a page at a time, so that neither the store
// nor the memory is held by a long search. It is called on the realm's thread.
#pragma once

#include <functional>

#include "meta/streams/context.hpp"

namespace spillway::meta::streams {

struct Scan {
  SessionId reader{};
  std::string stream;
  Span span{1, kMaxId};
  std::size_t limit = 0;
  bool reverse = false;
  std::function<bool(const Event&)> wanted;  // null for all
};

struct Found {
  std::vector<Event> events;
  Span held;
  bool cut_short = false;  // by the limit or by its size, before the end of the span
};

// Refuses the call if the store fails. Does nothing more once the reader has left.
void scan(Context& context, Scan request, Reply reply, std::function<void(Session&, Found&)> then);

}  // namespace spillway::meta::streams
