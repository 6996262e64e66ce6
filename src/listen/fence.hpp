// The request filter that stops a provider from publishing to a wanted topic that it does not own.
// Owned by the realm's thread.
#pragma once

#include "listen/demand_index.hpp"
#include "realm/request_filter.hpp"

namespace spillway::listen {

realm::WampError not_owner_of(std::string_view topic);

class Fence final : public realm::RequestFilter {
 public:
  Fence(const realm::Broker& broker, const ListenersBySession& listeners_by_session,
        const DemandIndex& demand_index)
      : broker_(broker), listeners_by_session_(listeners_by_session), demand_index_(demand_index) {}

  realm::Decision check(realm::Session& session, const realm::AccessRequest& request) override {
    if (listeners_by_session_.empty()) [[likely]] {
      return realm::Allow{};
    }
    return request.action == realm::Action::publish ? check_publication(session, request.uri)
                                                    : realm::Allow{};
  }

 private:
  realm::Decision check_publication(const realm::Session& session, std::string_view uri) const;

  const realm::Broker& broker_;
  const ListenersBySession& listeners_by_session_;
  const DemandIndex& demand_index_;
};

}  // namespace spillway::listen
