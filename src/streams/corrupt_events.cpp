#include "streams/corrupt_events.hpp"

#include <algorithm>
#include <utility>

namespace spillway::streams {

void CorruptEvents::add(const std::string& stream, Sequence sequence) {
  if (!gaps_.empty() && gaps_.back().stream == stream) {
    policy::Gap& last = gaps_.back();
    if (is_full() || sequence == *last.sequence + *last.dropped || sequence + 1 == *last.sequence) {
      last.sequence = std::min(*last.sequence, sequence);
      ++*last.dropped;
      return;
    }
  }
  gaps_.push_back({stream, "", "corrupt", 1, sequence});
}

std::vector<policy::Gap> CorruptEvents::report(Context& context) {
  for (const policy::Gap& gap : gaps_)
    context.report_corrupt(gap.stream, *gap.sequence, *gap.dropped);
  return std::exchange(gaps_, {});
}

Value CorruptEvents::report_to(Context& context, Session& caller, std::string_view procedure) {
  Value list = Value::array();
  for (policy::Gap& gap : report(context)) {
    list.push_back(
        {{"stream", gap.stream}, {"sequence", *gap.sequence}, {"dropped", *gap.dropped}});
    gap.topic = procedure;
    context.realm.broker().send_gap_notice(caller, std::move(gap));
  }
  return list;
}

}  // namespace spillway::streams
