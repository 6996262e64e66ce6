// Where spillway.listen.* calls go: to the realm's own coordinator, or to the cluster leader's. A
// backend replies to every call that it is given. Called on the realm's thread.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "listen/coordinator.hpp"

namespace spillway::listen {

struct Owner {
  std::string group;
  SessionId session{};
  ListenerId listener{};
  Epoch epoch{};
};

class ListenBackend {
 public:
  using Handler = void (*)(Coordinator&, const realm::ProcedureCall&);

  virtual ~ListenBackend() = default;

  virtual void start(const realm::ProcedureCall& call, Pattern pattern, const std::string& group,
                     const ListenOptions& options) = 0;
  virtual void delete_topic(const realm::ProcedureCall& call, const std::string& topic) = 0;
  // Has the call handled wherever the coordinator runs. `uri` must be a string literal.
  virtual void forward_call(std::string_view uri, const realm::ProcedureCall& call,
                            Handler handler) = 0;

  virtual std::vector<Owner> owners_of(std::string_view topic) const = 0;
};

}  // namespace spillway::listen
