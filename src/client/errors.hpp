// The errors that the client raises or looks for. Any thread may use them.
#pragma once

#include <spillway/error.hpp>
#include <string>

namespace spillway::client {

inline constexpr const char* kCanceled = "wamp.error.canceled";
inline constexpr const char* kInvalidArgument = "wamp.error.invalid_argument";
inline constexpr const char* kInvalidUri = "wamp.error.invalid_uri";
inline constexpr const char* kNetworkFailure = "wamp.error.network_failure";
inline constexpr const char* kProtocolViolation = "wamp.error.protocol_violation";
inline constexpr const char* kTimeout = "wamp.error.timeout";
inline constexpr const char* kTooLarge = "wamp.error.payload_size_exceeded";
inline constexpr const char* kUnavailable = "wamp.error.unavailable";
inline constexpr const char* kSessionEnded = "spillway.error.session_ended";
inline constexpr const char* kStorageFailed = "spillway.error.storage_failed";
inline constexpr const char* kWouldDeadlock = "spillway.error.would_deadlock";

inline Error session_ended(const std::string& why = {}) {
  return Error(kSessionEnded, "the session has ended" + (why.empty() ? why : ": " + why));
}

inline Error timed_out() { return Error(kTimeout, "the call was not answered in time"); }

inline Error unrepresentable() {
  return Error(kInvalidArgument, "the arguments that were received do not fit a spillway::Value");
}

}  // namespace spillway::client
