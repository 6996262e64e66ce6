// The arguments `authid` and `contains` of the procedures that list sessions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "meta/aliases.hpp"
#include "realm/realm.hpp"

namespace spillway::meta {

class SessionFilter {
 public:
  // On nullopt the handler must return: the call is deferred while an authorizer is asked.
  static std::optional<SessionFilter> of(const ProcedureCall& call) {
    const Value no_options;
    const realm::Decision decision =
        call.realm.permit(call.caller, {realm::Action::call, "wamp.session.get", wamp::Match::exact,
                                        no_options, /*for_procedure=*/true});
    call.must_wait = std::holds_alternative<realm::Defer>(decision);
    if (call.must_wait) return std::nullopt;
    return SessionFilter(call, std::holds_alternative<realm::Allow>(decision));
  }

  // Addresses are for callers who may read those of present sessions. Others cannot search by them
  // either, since that would reveal them.
  bool shows_addresses() const { return shows_addresses_; }

  bool matches(SessionId id, std::string_view authid, std::string_view address) const {
    if (authid_ && authid != *authid_) return false;
    return has_part(authid) || (shows_addresses_ && has_part(address)) ||
           has_part(std::to_string(number(id)));
  }

  // Whether `contains` is the whole authid.
  bool names(std::string_view authid) const { return authid == part_; }

 private:
  SessionFilter(const ProcedureCall& call, bool shows_addresses)
      : authid_(call.find<std::string>("authid")),
        part_(call.get<std::string>("contains", "")),
        shows_addresses_(shows_addresses) {}

  bool has_part(std::string_view text) const { return text.find(part_) != std::string_view::npos; }

  std::optional<std::string> authid_;
  std::string part_;
  bool shows_addresses_;
};

}  // namespace spillway::meta
