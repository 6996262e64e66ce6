#include "wamp/transcode.hpp"

#include <boost/container/small_vector.hpp>
#include <utility>

#include "wamp/binary_writer.hpp"
#include "wamp/json_writer.hpp"
#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

class ValueBuilder final : public Sink {
 public:
  explicit ValueBuilder(Value& root) : slot_(&root) {}

  bool null() override { return set(nullptr); }
  bool boolean(bool value) override { return set(value); }
  bool natural(std::uint64_t value) override { return set(value); }
  bool negative(std::int64_t value) override { return set(value); }
  bool big_integer(std::string_view /*digits*/) override { return false; }
  bool real(double value) override { return set(value); }
  bool text(std::string_view value) override { return set(value); }
  bool binary(std::string_view value) override {
    return set(Value::binary(Value::binary_t::container_type(value.begin(), value.end())));
  }
  bool begin_list() override { return open(Value::array()); }
  bool end_list() override { return close(); }
  bool begin_dictionary() override { return open(Value::object()); }
  bool key(std::string_view name) override {
    slot_ = &(*open_.back())[std::string{name}];
    return true;
  }
  bool end_dictionary() override { return close(); }

 private:
  bool set(Value value) {
    if (!open_.empty() && open_.back()->is_array()) slot_ = &open_.back()->emplace_back();
    *slot_ = std::move(value);
    return true;
  }
  bool open(Value container) {
    set(std::move(container));
    open_.push_back(slot_);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Value* slot_;
  boost::container::small_vector<Value*, 16> open_;
};

bool walk(const Value& value, Sink& sink, std::size_t depth_left) {
  switch (value.type()) {
    case Value::value_t::null:
      return sink.null();
    case Value::value_t::boolean:
      return sink.boolean(value.get<bool>());
    case Value::value_t::number_unsigned:
      return sink.natural(value.get<std::uint64_t>());
    case Value::value_t::number_integer:
      return write_integer(sink, value.get<std::int64_t>());
    case Value::value_t::number_float:
      return sink.real(value.get<double>());
    case Value::value_t::string: {
      const auto& text = value.get_ref<const std::string&>();
      return is_utf8(text) && sink.text(text);
    }
    case Value::value_t::binary: {
      const auto& bytes = value.get_binary();
      return sink.binary({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }
    case Value::value_t::array:
      if (depth_left == 0 || !sink.begin_list()) return false;
      for (const Value& item : value.get_ref<const Value::array_t&>()) {
        if (!walk(item, sink, depth_left - 1)) return false;
      }
      return sink.end_list();
    case Value::value_t::object:
      if (depth_left == 0 || !sink.begin_dictionary()) return false;
      for (const auto& [name, item] : value.get_ref<const Value::object_t&>()) {
        if (!is_utf8(name) || !sink.key(name) || !walk(item, sink, depth_left - 1)) return false;
      }
      return sink.end_dictionary();
    default:
      return false;
  }
}

template <class Writer>
std::optional<std::string> written_by(const Value& value) {
  Buffer out;
  Writer writer{out};
  if (!stream(value, writer) || out.size() > UINT32_MAX) return std::nullopt;
  return std::string{out.view()};
}

}  // namespace

// Neither belongs inside the encoder, which inlines all else that it calls.
[[gnu::noinline]] bool stream(Serializer serializer, std::string_view bytes, Sink& sink) {
  if (serializer == Serializer::json) return read_json(bytes, sink) == Fault::none;
  if (serializer == Serializer::msgpack) return read_msgpack(bytes, sink) == Fault::none;
  return read_cbor(bytes, sink) == Fault::none;
}

[[gnu::noinline]] bool stream(const Value& value, Sink& sink) {
  return walk(value, sink, kMaxDepth);
}

std::optional<Value> to_value(Serializer serializer, std::string_view bytes) {
  std::optional<Value> value{std::in_place};
  ValueBuilder builder{*value};
  if (!stream(serializer, bytes, builder)) value.reset();
  return value;
}

std::optional<std::string> to_bytes(Serializer serializer, const Value& value) {
  if (serializer == Serializer::json) return written_by<JsonWriter>(value);
  if (serializer == Serializer::msgpack) return written_by<MsgpackWriter>(value);
  return written_by<CborWriter>(value);
}

}  // namespace spillway::wamp
