// Where a realm's listen calls go: to its own coordinator, or to the cluster's. It is called on the
// realm's thread, and answers each call that it is given.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "realm/listen/coordinator.hpp"

namespace spillway::realm::listen {

struct Owner {
  std::string group;
  SessionId session{};
  ListenerId listener{};
  Epoch epoch{};
};

class Desk {
 public:
  using Handler = void (*)(Coordinator&, const ProcedureCall&);

  virtual ~Desk() = default;

  virtual void start(const ProcedureCall& call, Pattern pattern, const std::string& group,
                     const Terms& terms) = 0;
  virtual void delete_topic(const ProcedureCall& call, const std::string& topic) = 0;
  // Has the coordinator run the handler of a call to `uri`, a literal.
  virtual void pass_on(std::string_view uri, const ProcedureCall& call, Handler handler) = 0;

  virtual std::vector<Owner> owners_of(std::string_view topic) const = 0;
};

}  // namespace spillway::realm::listen
