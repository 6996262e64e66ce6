// The eligible and exclude lists of a PUBLISH, which restrict who receives the event. Immutable.
#pragma once

#include <map>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"
#include "realm/session.hpp"

namespace spillway::realm {

// Whether the option is `eligible` or `exclude`, or their form for a session attribute.
bool is_filter_option(std::string_view key);

class RecipientFilter {
 public:
  // Each attribute costs one look-up per subscriber.
  static constexpr std::size_t kMaxAttributes = 32;

  // If `options` is null or has no lists, the filter allows every session.
  static Expected<RecipientFilter> from(const Value& options);
  // The lists, in the form that from() reads. Null if the filter allows every session.
  Value to_value() const;

  bool allows_all() const {
    return sessions_.is_unrestricted() && authids_.is_unrestricted() &&
           authroles_.is_unrestricted() && attributes_.empty();
  }
  bool allows(const Session& session) const {
    return sessions_.allows(number(session.addressed_as)) &&
           authids_.allows(session.identity.authid) &&
           authroles_.allows(session.identity.authrole) &&
           (attributes_.empty() || allows_attributes(session));
  }
  bool operator==(const RecipientFilter&) const = default;

 private:
  // Both lists are sorted, for binary search.
  template <class T>
  struct Lists {
    std::optional<std::vector<T>> eligible;
    std::optional<std::vector<T>> exclude;

    bool operator==(const Lists&) const = default;
    bool is_unrestricted() const { return !eligible && !exclude; }
    bool allows(const T& name) const {
      return (!eligible || std::binary_search(eligible->begin(), eligible->end(), name)) &&
             (!exclude || !std::binary_search(exclude->begin(), exclude->end(), name));
    }
  };

  template <class Self, class Visit>
  static void for_each_list(Self& self, Visit visit);
  bool allows_attributes(const Session& session) const;

  Lists<std::uint64_t> sessions_;
  Lists<std::string> authids_;
  Lists<std::string> authroles_;
  std::map<std::string, Lists<std::string>> attributes_;  // by name
};

}  // namespace spillway::realm
