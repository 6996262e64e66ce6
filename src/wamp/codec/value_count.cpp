#include "wamp/codec/value_count.hpp"

#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::wamp {
namespace {

class ValueCounter final : public NullHandler {
 public:
  explicit ValueCounter(std::size_t max) : max_(max) {}

  bool is_past_limit() const { return count_ > max_; }

 private:
  bool on_value() override { return ++count_ <= max_; }

  std::size_t max_;
  std::size_t count_ = 0;
};

}  // namespace

bool has_more_values_than(const Payload& payload, std::size_t max) {
  // No value takes less than a byte.
  if (payload.size() <= max) return false;
  ValueCounter counter(max);
  for (const std::string_view part : {payload.args, payload.kwargs}) {
    if (!part.empty() && !emit_value(payload.serializer, part, counter)) break;
  }
  return counter.is_past_limit();
}

}  // namespace spillway::wamp
