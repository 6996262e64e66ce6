#include "wamp/value_count.hpp"

#include "wamp/transcode.hpp"

namespace spillway::wamp {
namespace {

class ValueCounter final : public Sink {
 public:
  explicit ValueCounter(std::size_t most) : most_(most) {}

  bool is_past_limit() const { return count_ > most_; }

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool natural(std::uint64_t /*value*/) override { return count(); }
  bool negative(std::int64_t /*value*/) override { return count(); }
  bool big_integer(std::string_view /*digits*/) override { return count(); }
  bool real(double /*value*/) override { return count(); }
  bool text(std::string_view /*value*/) override { return count(); }
  bool binary(std::string_view /*value*/) override { return count(); }
  bool begin_list() override { return count(); }
  bool end_list() override { return true; }
  bool begin_dictionary() override { return count(); }
  bool key(std::string_view /*name*/) override { return true; }
  bool end_dictionary() override { return true; }

 private:
  bool count() { return ++count_ <= most_; }

  std::size_t most_;
  std::size_t count_ = 0;
};

}  // namespace

bool has_more_values_than(const Payload& payload, std::size_t most) {
  // No value takes less than a byte.
  if (payload.args.size() + payload.kwargs.size() <= most) return false;
  ValueCounter counter(most);
  for (const std::string_view part : {payload.args, payload.kwargs}) {
    if (!part.empty() && !stream(payload.serializer, part, counter)) break;
  }
  return counter.is_past_limit();
}

}  // namespace spillway::wamp
