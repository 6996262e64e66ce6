// Shared by the two framing targets: feeds a stream to the reader under test.
#pragma once

#include <span>

#include "fuzz/target.hpp"
#include "transports/io/frame_reader.hpp"

namespace spillway::fuzz {

using transports::CloseCode;
using FoundKind = transports::ParsedFrame::Kind;

struct FoundFrame {
  FoundKind kind;
  std::string payload;  // empty for a fault
  CloseCode code = CloseCode::none;

  bool operator==(const FoundFrame&) const = default;
};

inline FoundFrame fault(CloseCode code) { return {FoundKind::fault, "", code}; }

inline std::vector<FoundFrame> read_in_pieces(transports::Framing framing, std::size_t max_message,
                                              std::string_view stream, std::size_t piece_size) {
  transports::FrameReader reader(framing, max_message);
  std::vector<FoundFrame> found;
  for (Input rest(stream); !rest.empty();) {
    ExactCopy piece(rest.take(piece_size));
    std::span<char> unread(piece.data(), piece.size());
    for (auto frame = reader.next(unread); frame.kind != FoundKind::incomplete;
         frame = reader.next(unread)) {
      if (frame.kind == FoundKind::fragment) continue;
      if (frame.kind == FoundKind::fault) {
        require(!frame.payload.empty(), "a fault names its cause");
        found.push_back(fault(frame.code));
        return found;
      }
      found.push_back({frame.kind, std::string(frame.payload), frame.code});
      if (frame.kind == FoundKind::close) return found;
    }
    require(unread.empty(), "the reader takes all of a piece");
  }
  return found;
}

inline void require_frames(const std::vector<FoundFrame>& expected, transports::Framing framing,
                           std::size_t max_message, std::string_view stream,
                           std::size_t piece_size) {
  require(read_in_pieces(framing, max_message, stream, stream.size()) == expected,
          "the reader finds the frames that the specification does");
  require(read_in_pieces(framing, max_message, stream, piece_size) == expected,
          "the frames do not depend on how the stream is cut");
}

inline std::uint64_t take_number(Input& input, std::size_t width) {
  std::uint64_t value = 0;
  while (width-- > 0) value = value * 256 + input.byte();
  return value;
}

}  // namespace spillway::fuzz
