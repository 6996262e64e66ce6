#include "wamp/codec/transcode.hpp"

#include <boost/container/small_vector.hpp>
#include <utility>

#include "wamp/codec/fast_path/emit.hpp"
#include "wamp/codec/key_writer.hpp"
#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/readers.hpp"
#include "wamp/codec/writers.hpp"

namespace spillway::wamp {
namespace {

// Builds a Value in place, reusing the memory that the root already holds.
class ValueBuilder final : public ValueHandler {
 public:
  explicit ValueBuilder(Value& root) : slot_(&root) {}

  bool null() override { return set(nullptr); }
  bool boolean(bool value) override { return set(value); }
  bool unsigned_integer(std::uint64_t value) override { return set_number(value); }
  bool negative_integer(std::int64_t value) override { return set(value); }
  bool big_integer(std::string_view /*digits*/) override { return false; }
  bool floating_point(double value) override { return set_number(value); }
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
  void begin_container(bool has_keys, std::uint32_t /*size*/) {
    has_keys ? begin_dictionary() : begin_list();
  }
  void end_container(bool has_keys) { has_keys ? end_dictionary() : end_list(); }

 private:
  struct OpenContainer {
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
  template <class Number>
  bool set_number(Number value) {
    Value& slot = next_slot();
    if (auto* same_type = slot.get_ptr<Number*>()) {
      *same_type = value;
    } else {
      slot = value;
    }
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Value* slot_;
  boost::container::small_vector<OpenContainer, 16> open_;
};

struct KeyHolder final : NullHandler {
  bool key(std::string_view name) override {
    held = name;
    return true;
  }

  std::optional<std::string> held;
};

template <class S>
bool walk(const Value& value, S& handler, std::size_t depth_left) {
  switch (value.type()) {
    case Value::value_t::null:
      return handler.null();
    case Value::value_t::boolean:
      return handler.boolean(value.get<bool>());
    case Value::value_t::number_unsigned:
      return handler.unsigned_integer(value.get<std::uint64_t>());
    case Value::value_t::number_integer:
      return write_integer(handler, value.get<std::int64_t>());
    case Value::value_t::number_float:
      return handler.floating_point(value.get<double>());
    case Value::value_t::string: {
      const auto& text = value.get_ref<const std::string&>();
      return is_utf8(text) && handler.text(text);
    }
    case Value::value_t::binary: {
      const auto& bytes = value.get_binary();
      return handler.binary({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }
    case Value::value_t::array:
      if (depth_left == 0 || !handler.begin_list()) return false;
      for (const Value& item : value.get_ref<const Value::array_t&>()) {
        if (!walk(item, handler, depth_left - 1)) return false;
      }
      return handler.end_list();
    case Value::value_t::object:
      if (depth_left == 0 || !handler.begin_dictionary()) return false;
      for (const auto& [name, item] : value.get_ref<const Value::object_t&>()) {
        if (!is_utf8(name) || !handler.key(name) || !walk(item, handler, depth_left - 1))
          return false;
      }
      return handler.end_dictionary();
    default:
      return false;
  }
}

}  // namespace

// These three must not be inlined into the encoder and the decoder, which flatten all their calls.
[[gnu::noinline]] bool emit_value(Serializer serializer, std::string_view bytes,
                                  ValueHandler& handler) {
  if (serializer == Serializer::json) return read_json(bytes, handler) == ParseError::none;
  if (serializer == Serializer::msgpack) return read_msgpack(bytes, handler) == ParseError::none;
  return read_cbor(bytes, handler) == ParseError::none;
}

[[gnu::noinline]] bool emit_value(const Value& value, ValueHandler& handler) {
  return walk(value, handler, kMaxDepth);
}

[[gnu::noinline]] bool decode_into(Value& into, Serializer serializer, std::string_view bytes) {
  if (ValueBuilder builder{into}; emit_fast(serializer, bytes, builder)) return true;
  ValueBuilder builder{into};
  return emit_value(serializer, bytes, builder);
}

std::optional<Value> to_value(Serializer serializer, std::string_view bytes) {
  std::optional<Value> value{std::in_place};
  ValueBuilder builder{*value};
  if (!emit_value(serializer, bytes, builder)) value.reset();
  return value;
}

[[gnu::flatten]] bool append(Buffer& out, Serializer serializer, const Value& value) {
  const auto write = [&](auto& writer) { return walk(value, writer, kMaxDepth); };
  return with_writer(serializer, out, write) && out.size() <= UINT32_MAX;
}

[[gnu::noinline]] bool transcode(Serializer from, std::string_view bytes, Serializer to,
                                 Buffer& out) {
  const std::size_t start = out.size();
  if (with_writer(to, out, [&](auto& writer) { return emit_fast(from, bytes, writer); }))
    return true;
  out.end_at(out.data() + start);
  return with_writer(to, out, [&](auto& writer) { return emit_value(from, bytes, writer); });
}

std::optional<std::string> to_bytes(Serializer serializer, const Value& value) {
  Buffer out;
  if (!append(out, serializer, value)) return std::nullopt;
  return std::string{out.view()};
}

bool for_each_item(Serializer serializer, std::string_view container, const ItemVisitor& visit) {
  if (container.empty()) return true;
  if (serializer == Serializer::json) return for_each_json_item(container, visit);
  if (serializer == Serializer::msgpack) return for_each_msgpack_item(container, visit);
  return for_each_cbor_item(container, visit);
}

bool is_null(Serializer serializer, std::string_view value) {
  // No encoder writes null or `undefined` in more bytes, and a large value is not worth a tree.
  constexpr std::size_t kMaxNullSize = 4;
  const auto tree = value.size() <= kMaxNullSize ? to_value(serializer, value) : std::nullopt;
  return tree && tree->is_null();
}

std::optional<std::string> key_text(Serializer serializer, std::string_view key) {
  KeyHolder holder;
  KeyWriter writer(holder);
  emit_value(serializer, key, writer);
  return std::move(holder.held);
}

}  // namespace spillway::wamp
