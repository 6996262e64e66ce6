#include "realm/audience.hpp"

#include "wamp/options.hpp"

namespace spillway::realm {
namespace {

bool append(std::vector<std::uint64_t>& list, const Value& item) {
  const auto id = wamp::as_count(item);
  if (id) list.push_back(*id);
  return id.has_value();
}

bool append(std::vector<std::string>& list, const Value& item) {
  if (item.is_string()) list.push_back(item.get<std::string>());
  return item.is_string();
}

}  // namespace

template <class Self, class Visit>
void Audience::for_each_list(Self& self, Visit visit) {
  visit("eligible", self.sessions_.eligible, "session ids");
  visit("exclude", self.sessions_.exclude, "session ids");
  visit("eligible_authid", self.authids_.eligible, "strings");
  visit("exclude_authid", self.authids_.exclude, "strings");
  visit("eligible_authrole", self.authroles_.eligible, "strings");
  visit("exclude_authrole", self.authroles_.exclude, "strings");
}

Expected<Audience> Audience::from(const Value& options) {
  Audience audience;
  std::optional<Failure> failure;
  for_each_list(audience, [&](const char* key, auto& list, const char* items) {
    const Value* given = wamp::find(options, key);
    if (given == nullptr) return;
    list.emplace();
    // A list that is ignored would show the event to those it was to be kept from.
    if (!given->is_array() || !std::all_of(given->begin(), given->end(), [&](const Value& item) {
          return append(*list, item);
        })) {
      failure = Failure{std::string(key) + " must be a list of " + items};
    }
    std::sort(list->begin(), list->end());
  });
  if (failure) return *failure;
  return audience;
}

Value Audience::to_value() const {
  Value lists;
  for_each_list(*this, [&](const char* key, const auto& list, const char* /*items*/) {
    if (list) lists[key] = *list;
  });
  return lists;
}

}  // namespace spillway::realm
