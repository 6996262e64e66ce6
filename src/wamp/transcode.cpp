#include "wamp/transcode.hpp"

#include <boost/container/small_vector.hpp>
#include <utility>

#include "wamp/binary_writer.hpp"
#include "wamp/json_writer.hpp"
#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

// Builds over whatever the root holds.
class ValueBuilder final : public Sink {
 public:
  explicit ValueBuilder(Value& root) : slot_(&root) {}

  bool null() override { return set(nullptr); }
  bool boolean(bool value) override { return set(value); }
  bool natural(std::uint64_t value) override { return set(value); }
  bool negative(std::int64_t value) override { return set(value); }
  bool big_integer(std::string_view /*digits*/) override { return false; }
  bool real(double value) override { return set(value); }
  bool text(std::string_view value) override {
    Value& slot = next_slot();
    if (slot.is_string()) {
      slot.get_ref<std::string&>() = value;
    } else {
      slot = value;
    }
    return true;
  }
  bool binary(std::string_view value) override {
    return set(Value::binary(Value::binary_t::container_type(value.begin(), value.end())));
  }
  bool begin_list() override {
    Value& slot = next_slot();
    if (!slot.is_array()) slot = Value::array();
    open_.push_back({&slot});
    return true;
  }
  bool end_list() override {
    open_.back().container->get_ref<Value::array_t&>().resize(open_.back().items);
    return close();
  }
  bool begin_dictionary() override {
    Value& slot = next_slot();
    if (!slot.is_object()) slot = Value::object();
    slot.clear();
    open_.push_back({&slot});
    return true;
  }
  bool key(std::string_view name) override {
    slot_ = &(*open_.back().container)[std::string{name}];
    return true;
  }
  bool end_dictionary() override { return close(); }

 private:
  struct Open {
    Value* container;
    std::size_t items = 0;  // of a list, so far
  };

  Value& next_slot() {
    if (open_.empty() || !open_.back().container->is_array()) return *slot_;
    auto& list = open_.back().container->get_ref<Value::array_t&>();
    const std::size_t index = open_.back().items++;
    return index < list.size() ? list[index] : list.emplace_back();
  }
  bool set(Value value) {
    next_slot().swap(value);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Value* slot_;
  boost::container::small_vector<Open, 16> open_;
};

template <class S>
bool walk(const Value& value, S& sink, std::size_t depth_left) {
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
[[gnu::flatten]] bool append_with(Buffer& out, const Value& value) {
  Writer writer{out};
  return walk(value, writer, kMaxDepth) && out.size() <= UINT32_MAX;
}

}  // namespace

// These three do not belong inside the encoder and the decoder, which inline all else they call.
[[gnu::noinline]] bool stream(Serializer serializer, std::string_view bytes, Sink& sink) {
  if (serializer == Serializer::json) return read_json(bytes, sink) == Fault::none;
  if (serializer == Serializer::msgpack) return read_msgpack(bytes, sink) == Fault::none;
  return read_cbor(bytes, sink) == Fault::none;
}

[[gnu::noinline]] bool stream(const Value& value, Sink& sink) {
  return walk(value, sink, kMaxDepth);
}

[[gnu::noinline]] bool overwrite(Value& into, Serializer serializer, std::string_view bytes) {
  ValueBuilder builder{into};
  return stream(serializer, bytes, builder);
}

std::optional<Value> to_value(Serializer serializer, std::string_view bytes) {
  std::optional<Value> value{std::in_place};
  if (!overwrite(*value, serializer, bytes)) value.reset();
  return value;
}

bool append(Buffer& out, Serializer serializer, const Value& value) {
  if (serializer == Serializer::json) return append_with<JsonWriter>(out, value);
  if (serializer == Serializer::msgpack) return append_with<MsgpackWriter>(out, value);
  return append_with<CborWriter>(out, value);
}

std::optional<std::string> to_bytes(Serializer serializer, const Value& value) {
  Buffer out;
  if (!append(out, serializer, value)) return std::nullopt;
  return std::string{out.view()};
}

}  // namespace spillway::wamp
