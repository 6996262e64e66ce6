// Transcodes a payload from each serializer to each other. The input is the serializer and one
// value.
#include "wamp/codec/transcode.hpp"

#include <bit>

#include "fuzz/values.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/codec/encoder.hpp"
#include "wamp/codec/null_handler.hpp"

namespace spillway::fuzz::transcode {
namespace {

// Records a value as it should arrive in `target`, and whether `target` can represent all of it.
class Transcript final : public wamp::ValueHandler {
 public:
  Transcript(const wamp::Payload& payload, Serializer target) : target_(target) {
    fits_ = wamp::emit_value(payload.serializer, payload.args, *this);
  }

  bool fits() const { return fits_; }
  // Whether nlohmann, which has no timestamps and only strings for keys, reads it as we do.
  bool is_ordinary() const { return is_ordinary_; }

  bool means_the_same_as(const Transcript& original) const {
    return std::ranges::equal(pieces_, original.pieces_, [](const Piece& now, const Piece& was) {
      // From JSON, 100000000000000000000 is a float, since JavaScript writes 1e20 so.
      return now == was || (was.first == 'I' && was.second.size() <= 22 &&
                            now == piece_of(std::stod(was.second)));
    });
  }

  bool null() override { return add('0'); }
  bool boolean(bool value) override { return add(value ? 't' : 'f'); }
  bool unsigned_integer(std::uint64_t value) override { return add('i', std::to_string(value)); }
  bool negative_integer(std::int64_t value) override { return add('i', std::to_string(value)); }
  bool big_integer(std::string_view digits) override {
    is_ordinary_ = is_ordinary_ && digits.size() <= 308;
    return target_ != Serializer::msgpack && add('I', digits);
  }
  bool floating_point(double value) override {
    pieces_.push_back(piece_of(value));
    return target_ != Serializer::json || std::isfinite(value);
  }
  bool text(std::string_view value) override {
    return (target_ != Serializer::json || !value.starts_with('\0')) && add('s', value);
  }
  bool binary(std::string_view value) override { return add('b', value); }
  bool begin_list() override { return add('['); }
  bool end_list() override { return add(']'); }
  bool begin_dictionary() override { return add('{'); }
  bool key(std::string_view name) override { return add('s', name); }
  bool end_dictionary() override { return add('}'); }
  bool timestamp(const wamp::Timestamp& time) override {
    if (target_ == Serializer::json) return ValueHandler::timestamp(time);
    is_ordinary_ = false;
    return add('s', wamp::to_iso8601(time));
  }
  bool non_string_key() override { return target_ == Serializer::cbor; }
  bool binary_key(std::string_view bytes) override {
    is_ordinary_ = false;
    return target_ != Serializer::json && add('K', bytes);
  }

 private:
  using Piece = std::pair<char, std::string>;

  static Piece piece_of(double value) {
    return {'d', std::to_string(std::bit_cast<std::uint64_t>(value))};
  }
  bool add(char kind, std::string_view content = "") {
    pieces_.emplace_back(kind, content);
    return true;
  }

  std::vector<Piece> pieces_;
  Serializer target_;
  bool fits_ = false;
  bool is_ordinary_ = true;
};

// [16, 1, {}, "t", [VALUE]]
std::string publication_of(Serializer serializer, std::string_view value) {
  const std::string bytes(value);
  if (serializer == Serializer::json) return R"([16,1,{},"t",[)" + bytes + "]]";
  if (serializer == Serializer::msgpack) return "\x95\x10\x01\x80\xa1t\x91" + bytes;
  return "\x85\x10\x01\xa0\x61t\x81" + bytes;
}

// Compares with nlohmann in MessagePack, where its decoding and ours agree.
void check_value(const wamp::Payload& payload) {
  const auto ours = wamp::to_value(payload.serializer, payload.args);
  const auto theirs = reference_parse(payload.serializer, payload.args);
  require(ours && theirs && Value::to_cbor(*ours) == Value::to_cbor(*theirs),
          "another library reads the same value");
}

void check_relay(const wamp::Message& message, Serializer to) {
  const wamp::Payload& sent = std::get<wamp::Publish>(message).payload;
  const Transcript original(sent, to);
  const bool passes_through = to == sent.serializer;
  const FrameRef frame = wamp::encode(to, message);
  require(bool(frame) == (passes_through || original.fits()),
          "exactly what a serializer cannot hold is refused");
  if (!frame) return;

  wamp::Decoder decoder;
  const ExactCopy bytes(frame->bytes());
  const auto relayed = decoder.decode(to, bytes.view());
  require(bool(relayed), "the recipient can decode it");
  const wamp::Payload& received = std::get<wamp::Publish>(*relayed).payload;
  if (to == Serializer::json && original.fits() && original.is_ordinary()) {
    require(reference_parse(to, bytes.view()).has_value(), "another library reads our JSON");
  }
  if (passes_through) return require(received.args == sent.args, "the bytes pass unchanged");
  require(Transcript(received, to).means_the_same_as(original), "the value survives");
  if (to == Serializer::msgpack && original.is_ordinary()) check_value(received);
}

void run(std::string_view bytes) {
  Input input(bytes);
  const Serializer from = input.one_of(wamp::kSerializers);
  const ExactCopy publication(publication_of(from, input.rest()));
  wamp::Decoder decoder;
  const auto message = decoder.decode(from, publication.view());
  if (!message) return;
  const wamp::Payload& payload = std::get<wamp::Publish>(*message).payload;
  // JSON that closes the list itself is a case for the envelope's target.
  if (payload.args.empty() || !payload.kwargs.empty()) return;
  wamp::NullHandler ignored;
  require(wamp::emit_value(payload.serializer, payload.args, ignored), "a validated payload reads");
  for (const Serializer to : wamp::kSerializers) check_relay(*message, to);
}

Seeds seeds() {
  Seeds seeds = in_each_serializer({
      R"([null,true,false,0,23,24,255,256,65536,4294967296,18446744073709551615])",
      R"([-1,-33,-129,-9223372036854775808,0.5,-0.0,1e300,5e-324,3.0])",
      R"({"":"","caf\u00e9":"\ud83d\ude00\n\u0001\"\\","bytes":"\u0000AQID","a":{"b":[[],{}]}})",
      R"([18446744073709551616,-9223372036854775809,100000000000000000000])",
  });
  using namespace std::string_literals;
  // Bytes, extensions, a key that is a number; bignums, chunks, tags and a half float.
  seeds.push_back("\1\x94\xc4\x02\x00\xff\xd4\x00\x00\xd4\x05\x01\x81\x01\x02"s);
  seeds.push_back("\2\x82\xc2\x49\x01\0\0\0\0\0\0\0\0\x3b\xff\xff\xff\xff\xff\xff\xff\xff"s);
  seeds.push_back("\2\x9f\x7f\x61x\x61y\xff\xd8\x40\x41\x00\xf9\x3c\x00\xf7\xbf\xff\xff"s);
  // What JSON lacks; timestamps and PHP's marks; each tag that has a natural form.
  seeds.push_back("\0"s + R"([NaN,null,"\ud83d",-Infinity,1)" + std::string(400, '0') + "]");
  seeds.push_back(
      "\1\x93\xd6\xff\0\0\0\1\xd7\xff\0\0\0\4\0\0\0\1\xc7\x0c\xff\0\0\0\1\xff\xff\xff\xff\xff\xff\xff\xff"s);
  seeds.push_back("\1\x93\x82\xc0\xa8stdClass\xa1\xff\xa3\xed\xa0\xbd\x82\xc0\x03\0\1\x81\xc3\0"s);
  seeds.push_back("\2\x83\xc0\x78\x1b"s + "2020-01-02T03:04:05.6+01:00\xc1\xf9\x3e\0\xd8\x64\x01"s);
  seeds.push_back("\2\x83\xc4\x82\x21\x18\x96\xd8\x1e\x82\1\3\xd8\x25\x50ghijklmnopqrstuv"s);
  seeds.push_back("\2\x83\xd9\1\5\xa1\x44wxyz\x08\xd8\x34\x82\x08\x41z\xd8\x4d\x44wxyz"s);
  return seeds;
}

const Target kTarget("transcode", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::transcode
