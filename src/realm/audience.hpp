// Who may receive a publication: the black- and whitelists in its options. It never changes.
#pragma once

#include <algorithm>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <vector>

#include "realm/session.hpp"
#include "wamp/expected.hpp"

namespace spillway::realm {

class Audience {
 public:
  // Options without lists, or null, give the audience of everyone.
  static Expected<Audience> from(const Value& options);
  // The lists alone, as from() reads them. Null for everyone.
  Value to_value() const;

  bool is_everyone() const { return sessions_.open() && authids_.open() && authroles_.open(); }
  bool admits(const Session& session) const {
    return sessions_.admit(number(session.id)) && authids_.admit(session.identity.authid) &&
           authroles_.admit(session.identity.authrole);
  }
  bool operator==(const Audience&) const = default;

 private:
  // Both are sorted.
  template <class T>
  struct Lists {
    std::optional<std::vector<T>> eligible;
    std::optional<std::vector<T>> exclude;

    bool operator==(const Lists&) const = default;
    bool open() const { return !eligible && !exclude; }
    bool admit(const T& name) const {
      return (!eligible || std::binary_search(eligible->begin(), eligible->end(), name)) &&
             (!exclude || !std::binary_search(exclude->begin(), exclude->end(), name));
    }
  };

  template <class Self, class Visit>
  static void for_each_list(Self& self, Visit visit);

  Lists<std::uint64_t> sessions_;
  Lists<std::string> authids_;
  Lists<std::string> authroles_;
};

}  // namespace spillway::realm
