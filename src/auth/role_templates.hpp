// The parts of a role that depend on the login: its permissions that have placeholders, and its
// `queues`. Immutable, and shared by the role's sessions.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "auth/settings.hpp"
#include "auth/uri_template.hpp"

namespace spillway::auth {

// What the permissions of a role say about one URI or pattern.
struct Verdict {
  Actions allowed;
  bool disclose = false;
};

// Finds a claim by its whole name, or else as a path with dots. Null if it is absent.
const Value* find_claim(const Value& claims, std::string_view name);

class RoleTemplates {
 public:
  // One login's values.
  struct Binding {
    PlaceholderValues values;
    std::vector<std::string> problems;   // for the log: why a value grants nothing
    std::optional<std::string> refusal;  // why the login must be refused
  };

  RoleTemplates() = default;
  // The configuration has checked the role's templates.
  explicit RoleTemplates(const Role& role);

  bool has_permissions() const { return !permissions_.empty(); }
  // Whether the dictionary has every claim that the role uses.
  bool has_all_claims(const Value& used_claims) const;
  Binding bind(std::string_view authid, const Value& claims, const wamp::UriRules& rules) const;

  // Weighs the templates against `literal`, which is the role's best other permission, or null.
  std::optional<Verdict> decide(std::string_view uri, wamp::Match match, const Permission* literal,
                                const PlaceholderValues& values) const;
  bool has_queue(std::string_view name, const PlaceholderValues& values) const;

 private:
  struct Entry {
    Permission permission;
    UriTemplate uri;
    std::string specificity;  // of a wildcard
    // The less specific permissions that allow an action which this one denies.
    std::vector<UriTemplate> restricts;
    Actions denied;  // those actions, or all if it allows none
  };

  static bool denies(const Entry& entry, const PlaceholderValues& values);

  std::vector<Entry> permissions_;
  std::vector<UriTemplate> queues_;
  std::vector<std::string> placeholders_;
};

// The claims among the values, as a dictionary of lists that bind() accepts too. Null if none.
Value used_claims_of(const PlaceholderValues& values);

}  // namespace spillway::auth
