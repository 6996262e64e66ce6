// Keeps a provider from publishing to a wanted topic that it does not own. It belongs to the
// realm's thread.
#pragma once

#include "realm/gate.hpp"
#include "realm/listen/directory.hpp"

namespace spillway::realm::listen {

Refusal not_owner_of(std::string_view topic);

class Fence final : public Gate {
 public:
  Fence(const Broker& broker, const Roster& roster, const Directory& directory)
      : broker_(broker), roster_(roster), directory_(directory) {}

  Decision check(Session& session, const Attempt& attempt) override {
    if (roster_.empty()) [[likely]] {
      return Allow{};
    }
    return attempt.action == Action::publish ? check_publication(session, attempt.uri) : Allow{};
  }

 private:
  Decision check_publication(const Session& session, std::string_view uri) const;

  const Broker& broker_;
  const Roster& roster_;
  const Directory& directory_;
};

}  // namespace spillway::realm::listen
