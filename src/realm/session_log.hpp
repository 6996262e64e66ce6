// The log lines about sessions. Each names the realm, the session, its authid and its address.
// Clients can cause them at will, so each kind of line has a limit on its rate, except at the level
// `debug`. The caller must quote() any other text of a client's. Owned by the realm's thread.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "realm/history/records.hpp"
#include "realm/session.hpp"

namespace spillway::realm {

class SessionLog {
 public:
  static constexpr std::size_t kLinesPerPeriod = 100;
  static constexpr std::chrono::seconds kPeriod{10};

  // Refers to a session, or to the record of one.
  struct Subject {
    // NOLINTNEXTLINE(google-explicit-constructor)
    Subject(const Session& session)
        : id(session.addressed_as),
          authid(session.identity.authid),
          address(session.peer.info().address) {}
    // NOLINTNEXTLINE(google-explicit-constructor)
    Subject(const SessionLabel& who) : id(who.session), authid(who.authid), address(who.peer) {}

    SessionId id;
    std::string_view authid;
    std::string_view address;
  };

  SessionLog(Timers& timers, const std::string& realm_name)
      : realm_name_(realm_name), period_(timers, [this] { end_period(); }) {}

  // `format` is a literal, which goes on from "session 1 of ... from ...", and is the line's kind.
  template <class... Arguments>
  void warn(const Subject& subject, const char* format, const Arguments&... arguments) {
    write(spdlog::level::warn, subject, format, fmt::make_format_args(arguments...));
  }
  template <class... Arguments>
  void info(const Subject& subject, const char* format, const Arguments&... arguments) {
    write(spdlog::level::info, subject, format, fmt::make_format_args(arguments...));
  }
  template <class... Arguments>
  void debug(const Subject& subject, const char* format, const Arguments&... arguments) {
    write(spdlog::level::debug, subject, format, fmt::make_format_args(arguments...));
  }

 private:
  struct Kind {
    std::size_t lines = 0;  // in this period
    spdlog::level::level_enum level{};
    std::string first_suppressed;
  };

  void write(spdlog::level::level_enum level, const Subject& subject, std::string_view format,
             fmt::format_args arguments);
  void end_period();

  const std::string& realm_name_;
  std::map<std::string_view, Kind> kinds_;
  Timer period_;
};

}  // namespace spillway::realm
