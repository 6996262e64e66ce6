// Reads MessagePack with msgpack-c's visitor, which allocates nothing for what a header claims.
#include <msgpack.hpp>
#include <utility>

#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

// How the JavaScript libraries write `undefined`: extension 0, holding one zero.
constexpr std::string_view kUndefined{"\0\0", 2};

template <class S>
class Reader : public msgpack::null_visitor {
 public:
  // Reads the value at `offset`, and moves past it.
  Fault read(std::string_view bytes, std::size_t& offset, S& sink) {
    sink_ = &sink;
    parser_.init();
    switch (parser_.execute(bytes.data(), bytes.size(), offset)) {
      case msgpack::PARSE_SUCCESS:
        return Fault::none;
      case msgpack::PARSE_CONTINUE:
        return Fault::truncated;
      case msgpack::PARSE_STOP_VISITOR:
        return Fault::refused;
      default:
        return Fault::malformed;
    }
  }

  void init() { at_key_ = false; }
  bool visit_nil() { return not_text() && sink_->null(); }
  bool visit_boolean(bool value) { return not_text() && sink_->boolean(value); }
  bool visit_positive_integer(std::uint64_t value) { return not_text() && sink_->natural(value); }
  bool visit_negative_integer(std::int64_t value) {
    return not_text() && write_integer(*sink_, value);
  }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) { return not_text() && sink_->real(value); }
  bool visit_str(const char* data, std::uint32_t size) {
    return std::exchange(at_key_, false) ? sink_->key({data, size}) : sink_->text({data, size});
  }
  bool visit_bin(const char* data, std::uint32_t size) {
    return not_text() && sink_->binary({data, size});
  }
  bool visit_ext(const char* data, std::uint32_t size) {
    if (!not_text()) return false;
    return std::string_view{data, size} == kUndefined ? sink_->null() : sink_->extension();
  }
  bool start_array(std::uint32_t /*size*/) { return not_text() && sink_->begin_list(); }
  bool end_array() { return sink_->end_list(); }
  bool start_map(std::uint32_t /*size*/) { return not_text() && sink_->begin_dictionary(); }
  bool start_map_key() {
    at_key_ = true;
    return true;
  }
  bool end_map() { return sink_->end_dictionary(); }

 private:
  bool not_text() { return !std::exchange(at_key_, false) || sink_->foreign_key(); }

  S* sink_ = nullptr;
  bool at_key_ = false;
  // What msgpack::parse makes for each call, at the cost of an allocation.
  msgpack::detail::parse_helper<Reader> parser_{*this};
};

}  // namespace

Fault split_msgpack(std::string_view message, Envelope& envelope) {
  if (message.empty()) return Fault::not_a_list;
  const auto head = static_cast<unsigned char>(message.front());
  std::size_t offset = 1;
  std::size_t count = 0;
  if (head >= 0x90 && head <= 0x9f) {
    count = head & 0x0fU;
  } else if (head == 0xdc || head == 0xdd) {
    const std::size_t header_size = head == 0xdc ? 3 : 5;
    if (message.size() < header_size) return Fault::truncated;
    for (; offset < header_size; ++offset) {
      count = count << 8 | static_cast<unsigned char>(message[offset]);
    }
  } else {
    return Fault::not_a_list;
  }
  if (count > Envelope::kMaxElements) return Fault::too_many_elements;

  thread_local Reader<ElementProbe> reader;
  for (; envelope.size < count; ++envelope.size) {
    const std::size_t start = offset;
    ElementProbe probe{envelope, message};
    const Fault fault = probe.explain(reader.read(message, offset, probe));
    if (fault != Fault::none) return fault;
    envelope.elements[envelope.size].bytes = message.substr(start, offset - start);
  }
  return offset == message.size() ? Fault::none : Fault::trailing_bytes;
}

Fault read_msgpack(std::string_view bytes, Sink& sink) {
  thread_local Reader<Sink> reader;
  std::size_t offset = 0;
  return reader.read(bytes, offset, sink);
}

}  // namespace spillway::wamp
