// A payload's way from each serializer to each other. The input is the serializer and one value.
#include "wamp/transcode.hpp"

#include <bit>

#include "fuzz/values.hpp"
#include "wamp/decoder.hpp"
#include "wamp/encoder.hpp"

namespace spillway::fuzz::transcode {
namespace {

// Notes every piece of a value, and which serializers can hold them all.
class Transcript final : public wamp::Sink {
 public:
  explicit Transcript(const wamp::Payload& payload) {
    require(wamp::stream(payload.serializer, payload.args, *this), "a validated payload reads");
  }

  bool fits(Serializer serializer) const {
    return !is_foreign_ && (serializer != Serializer::json || fits_json_) &&
           (serializer != Serializer::msgpack || !has_big_integer_);
  }

  bool means_the_same_as(const Transcript& original) const {
    return std::ranges::equal(pieces_, original.pieces_, [](const Piece& now, const Piece& was) {
      // From JSON, 100000000000000000000 is a float, since JavaScript writes 1e20 so.
      return now == was || (was.first == 'I' && now == piece_of(std::stod(was.second)));
    });
  }

  bool null() override { return add('0'); }
  bool boolean(bool value) override { return add(value ? 't' : 'f'); }
  bool natural(std::uint64_t value) override { return add('i', std::to_string(value)); }
  bool negative(std::int64_t value) override { return add('i', std::to_string(value)); }
  bool big_integer(std::string_view digits) override {
    has_big_integer_ = true;
    return add('I', digits);
  }
  bool real(double value) override {
    fits_json_ = fits_json_ && std::isfinite(value);
    pieces_.push_back(piece_of(value));
    return true;
  }
  bool text(std::string_view value) override {
    fits_json_ = fits_json_ && !value.starts_with('\0');
    return add('s', value);
  }
  bool binary(std::string_view value) override { return add('b', value); }
  bool begin_list() override { return add('['); }
  bool end_list() override { return add(']'); }
  bool begin_dictionary() override { return add('{'); }
  bool key(std::string_view name) override { return add('k', name); }
  bool end_dictionary() override { return add('}'); }
  bool extension() override { return is_foreign_ = true; }
  bool foreign_key() override { return is_foreign_ = true; }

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
  bool is_foreign_ = false;
  bool fits_json_ = true;
  bool has_big_integer_ = false;
};

// [16, 1, {}, "t", [VALUE]]
std::string publication_of(Serializer serializer, std::string_view value) {
  const std::string bytes(value);
  if (serializer == Serializer::json) return R"([16,1,{},"t",[)" + bytes + "]]";
  if (serializer == Serializer::msgpack) return "\x95\x10\x01\x80\xa1t\x91" + bytes;
  return "\x85\x10\x01\xa0\x61t\x81" + bytes;
}

// MessagePack is where nlohmann and we have no differences of taste.
void check_value(const wamp::Payload& payload) {
  const auto ours = wamp::to_value(payload.serializer, payload.args);
  const auto theirs = second_opinion(payload.serializer, payload.args);
  require(ours && theirs && Value::to_cbor(*ours) == Value::to_cbor(*theirs),
          "another library reads the same value");
}

void check_relay(const wamp::Message& message, const Transcript& original, Serializer to) {
  const wamp::Payload& sent = std::get<wamp::Publish>(message).payload;
  const bool passes_through = to == sent.serializer;
  const FrameRef frame = wamp::encode(to, message);
  require(bool(frame) == (passes_through || original.fits(to)),
          "exactly what a serializer cannot hold is refused");
  if (!frame) return;

  wamp::Decoder decoder;
  const ExactCopy bytes(frame->bytes());
  const auto relayed = decoder.decode(to, bytes.view());
  require(bool(relayed), "the recipient can decode it");
  const wamp::Payload& received = std::get<wamp::Publish>(*relayed).payload;
  if (passes_through) return require(received.args == sent.args, "the bytes pass unchanged");
  require(Transcript(received).means_the_same_as(original), "the value survives");
  if (to == Serializer::msgpack) check_value(received);
  if (to == Serializer::json) {
    require(second_opinion(to, bytes.view()).has_value(), "another library reads our JSON");
  }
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
  const Transcript original(payload);
  for (const Serializer to : wamp::kSerializers) check_relay(*message, original, to);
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
  return seeds;
}

const Target kTarget("transcode", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::transcode
