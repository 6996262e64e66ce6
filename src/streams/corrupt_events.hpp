// Stored events that failed their checksum. Called on the realm's thread.
#pragma once

#include <string>
#include <vector>

#include "streams/context.hpp"

namespace spillway::streams {

// Collects the corrupt events that one reader meets. Neighbours share one gap, because a damaged
// record can hold many events.
class CorruptEvents {
 public:
  // Past this many gaps the last one counts all further events, which bounds an answer's size.
  static constexpr std::size_t kMaxGaps = 64;

  void add(const std::string& stream, Sequence sequence);
  bool empty() const { return gaps_.empty(); }
  bool is_full() const { return gaps_.size() >= kMaxGaps; }

  // Logs and counts the events, publishes them to on_error, and returns their gaps.
  std::vector<policy::Gap> report(Context& context);
  // The same for a procedure's caller, who gets the gap notices. Returns the list for its answer.
  Value report_to(Context& context, Session& caller, std::string_view procedure);

 private:
  std::vector<policy::Gap> gaps_;
};

}  // namespace spillway::streams
