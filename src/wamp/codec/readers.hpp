// The reading side of each serializer. Any thread may call these.
#pragma once

#include <spillway/value.hpp>
#include <string_view>

#include "base/instruction_set.hpp"
#include "wamp/codec/envelope.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

// Validate a whole message, and add its elements to an empty envelope.
ParseError split_json(std::string_view message, Envelope& envelope);
ParseError split_msgpack(std::string_view message, Envelope& envelope);
ParseError split_cbor(std::string_view message, Envelope& envelope);
// The fast paths. They return false, with the envelope still empty, for any message that they do
// not support. The functions above must then parse it.
bool split_json_fast(std::string_view message, Envelope& envelope,
                     InstructionSet instructions = kBestInstructionSet);
bool split_msgpack_fast(std::string_view message, Envelope& envelope);
bool split_cbor_fast(std::string_view message, Envelope& envelope);

inline ParseError split(Serializer serializer, std::string_view message, Envelope& envelope) {
  envelope.size = 0;
  if (serializer == Serializer::json) {
    return split_json_fast(message, envelope) ? ParseError::none : split_json(message, envelope);
  }
  if (serializer == Serializer::msgpack) {
    return split_msgpack_fast(message, envelope) ? ParseError::none
                                                 : split_msgpack(message, envelope);
  }
  return split_cbor_fast(message, envelope) ? ParseError::none : split_cbor(message, envelope);
}

// Emit one value to a handler, which must not call a reader itself. Depth and UTF-8 are not
// checked, because the bytes are an element of a split message or come from one of our writers.
ParseError read_json(std::string_view bytes, ValueHandler& handler);
ParseError read_msgpack(std::string_view bytes, ValueHandler& handler);
ParseError read_cbor(std::string_view bytes, ValueHandler& handler);

// See for_each_item().
bool for_each_json_item(std::string_view container, const ItemVisitor& visit);
bool for_each_msgpack_item(std::string_view container, const ItemVisitor& visit);
bool for_each_cbor_item(std::string_view container, const ItemVisitor& visit);

// Returns the number of elements if the text is certainly a valid list within the nesting limit.
// Zero means unknown: a valid list may hold NaN or an integer past 64 bits, or nest exactly to the
// limit.
std::size_t count_valid_json_list(std::string_view json, std::size_t max_nesting);

// Where the JSON string that begins at `opening` ends, or npos.
std::size_t closing_quote(std::string_view text, std::size_t opening);

}  // namespace spillway::wamp
