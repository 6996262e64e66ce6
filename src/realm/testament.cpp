#include "realm/testament.hpp"

#include "base/log.hpp"
#include "realm/realm.hpp"

namespace spillway::realm {

void execute(const Testament& testament, Session& author, Realm& realm) {
  const auto refusal =
      author.may(Action::publish, testament.topic)
          ? realm.broker().publish(
                author, {{}, testament.options, testament.topic, testament.payload.view()})
          : WampError{error::kNotAuthorized, "its role has lost the right"};
  if (!refusal) return;
  realm.log().warn(author, "left a testament on {} that was not published: {}",
                   quote(testament.topic), refusal->message);
}

}  // namespace spillway::realm
