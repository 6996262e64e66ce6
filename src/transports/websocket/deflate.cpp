#include "transports/websocket/deflate.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <boost/beast/http/rfc7230.hpp>
#include <memory>
#include <new>
#include <set>

#include "transports/url.hpp"

namespace spillway::transports {
namespace {

// The last level at which zlib takes the first good match, without looking for a better one.
constexpr int kDeflateLevel = 3;
constexpr int kDeflateMemoryLevel = 8;
// What a flush ends with, and a message leaves out: the lengths of an empty stored block.
constexpr std::string_view kFlushMarker("\0\0\xff\xff", 4);
constexpr std::size_t kDeflateSampleSize = std::size_t{16} << 10;
// In z_stream::data_type.
constexpr int kBetweenBlocks = 128;

template <int (*End)(z_streamp)>
struct ZlibStream : z_stream {
  ZlibStream() : z_stream{} {}
  ZlibStream(const ZlibStream&) = delete;
  ZlibStream& operator=(const ZlibStream&) = delete;
  ~ZlibStream() { End(this); }

  void set_input(std::string_view bytes) {
    next_in = reinterpret_cast<const Bytef*>(bytes.data());
    avail_in = static_cast<uInt>(bytes.size());
  }
  void set_output(char* start, std::size_t size) {
    next_out = reinterpret_cast<Bytef*>(start);
    avail_out = static_cast<uInt>(size);
  }
};

void require_memory(int status) {
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
}

std::optional<std::uint8_t> window_bits_in(std::string_view text) {
  const auto bits = parse_number<std::uint8_t>(text);
  const bool is_valid =
      bits && *bits >= 8 && *bits <= kMaxDeflateWindowBits && !text.starts_with('0');
  return is_valid ? bits : std::nullopt;
}

std::optional<DeflateAgreement> accept_offer(const boost::beast::http::param_list& parameters) {
  DeflateAgreement agreement{
      kMaxDeflateWindowBits,
      "permessage-deflate; server_no_context_takeover; client_no_context_takeover"};
  std::set<std::string> seen;
  for (const auto& parameter : parameters) {
    const std::string name = lower_case(std::string(parameter.first));
    const std::string value(parameter.second);
    const auto bits = window_bits_in(value);
    if (!seen.insert(name).second) return std::nullopt;
    if (name == "server_max_window_bits" && bits) {
      agreement.window_bits = *bits;
      agreement.response.append("; server_max_window_bits=").append(value);
    } else if (name == "client_max_window_bits") {
      // The router reads any window, and so need not answer.
      if (!value.empty() && !bits) return std::nullopt;
    } else if (!value.empty() ||
               (name != "server_no_context_takeover" && name != "client_no_context_takeover")) {
      return std::nullopt;
    }
  }
  return agreement;
}

// libdeflate is faster, but ends with a final block, which nothing can follow in the same message.
FrameRef deflate_whole(std::string_view message, std::uint8_t window_bits) {
  thread_local std::array<ZlibStream<deflateEnd>, kMaxDeflateWindowBits + 1> streams;
  auto& stream = streams.at(window_bits);
  require_memory(stream.state != nullptr
                     ? deflateReset(&stream)
                     : deflateInit2(&stream, kDeflateLevel, Z_DEFLATED, -window_bits,
                                    kDeflateMemoryLevel, Z_DEFAULT_STRATEGY));
  const FrameRef room = Frame::allocate(message.size() - message.size() / 8);
  stream.set_input(message);
  stream.set_output(room->data(), room->size());
  if (deflate(&stream, Z_SYNC_FLUSH) != Z_OK || stream.avail_out == 0) return nullptr;
  return Frame::copy_of({room->data(), stream.total_out - kFlushMarker.size()});
}

}  // namespace

std::optional<DeflateAgreement> negotiate_deflate(std::string_view offers) {
  for (const auto& [name, parameters] :
       boost::beast::http::ext_list({offers.data(), offers.size()})) {
    if (!boost::beast::iequals(name, "permessage-deflate")) continue;
    if (auto agreement = accept_offer(parameters)) return agreement;
  }
  return std::nullopt;
}

FrameRef deflate_message(std::string_view message, std::uint8_t window_bits) {
  // What does not shrink takes the longest, so a part of a large message is tried first.
  if (message.size() > 8 * kDeflateSampleSize &&
      !deflate_whole(message.substr(message.size() / 2, kDeflateSampleSize), window_bits)) {
    return nullptr;
  }
  return deflate_whole(message, window_bits);
}

ParsedFrame inflate_message(std::string_view payload, std::size_t max_size, InputBuffer& out) {
  const auto invalid =
      ParsedFrame::fault(CloseCode::invalid_text, "a compressed message is not valid DEFLATE");
  thread_local ZlibStream<inflateEnd> stream;
  require_memory(stream.state != nullptr ? inflateReset(&stream)
                                         : inflateInit2(&stream, -kMaxDeflateWindowBits));
  std::array<char, std::size_t{32} << 10> piece;  // NOLINT(*-member-init): zlib fills it
  int status = Z_OK;
  for (const std::string_view input : {payload, kFlushMarker}) {
    if (status == Z_STREAM_END) break;  // the sender has ended with a final block
    stream.set_input(input);
    while (stream.avail_in > 0 || (stream.avail_out == 0 && status == Z_OK)) {
      if (status == Z_STREAM_END) inflateReset(&stream);  // RFC 7692, section 7.2.3.4
      stream.set_output(piece.data(), piece.size());
      status = inflate(&stream, Z_SYNC_FLUSH);
      require_memory(status);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return invalid;
      const std::size_t size = piece.size() - stream.avail_out;
      if (size > max_size - out.size()) return ParsedFrame::too_large();
      out.append({piece.data(), size});
    }
  }
  if (status != Z_STREAM_END && (stream.data_type & kBetweenBlocks) == 0) return invalid;
  return {.kind = ParsedFrame::Kind::message, .payload = {out.bytes().data(), out.size()}};
}

}  // namespace spillway::transports
