#include "realm/pubsub/recipient_filter.hpp"

#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

constexpr std::string_view kEligiblePrefix = "eligible_";
constexpr std::string_view kExcludePrefix = "exclude_";
constexpr const char* kAttributeItems = "strings, numbers or booleans";

std::optional<std::uint64_t> session_id_in(const Value& item) { return wamp::as_uint(item); }

std::optional<std::string> string_in(const Value& item) {
  return item.is_string() ? std::optional(item.get<std::string>()) : std::nullopt;
}

// Attributes are compared as text, so that a login's 7 and a publisher's "7" are the same.
std::optional<std::string> attribute_text_in(const Value& item) {
  if (const auto count = wamp::as_uint(item)) return std::to_string(*count);
  if (item.is_number() || item.is_boolean()) return item.dump();
  return string_in(item);
}

// The attribute that an option filters by. Nullopt for authid and authrole, which have their own
// lists.
std::optional<std::string_view> attribute_in(std::string_view key) {
  if (!is_filter_option(key) || key.find('_') == std::string_view::npos) return std::nullopt;
  const std::string_view name = key.substr(key.find('_') + 1);
  if (name == "authid" || name == "authrole") return std::nullopt;
  return name;
}

// An attribute that is a list matches if any of its members does.
bool is_listed(const Value* attribute, const std::vector<std::string>& list) {
  if (attribute == nullptr) return false;
  const auto is_in_list = [&](const Value& value) {
    const auto text = attribute_text_in(value);
    return text && std::binary_search(list.begin(), list.end(), *text);
  };
  return attribute->is_array() ? std::any_of(attribute->begin(), attribute->end(), is_in_list)
                               : is_in_list(*attribute);
}

}  // namespace

bool is_filter_option(std::string_view key) {
  return key == "eligible" || key == "exclude" || key.starts_with(kEligiblePrefix) ||
         (key.starts_with(kExcludePrefix) && key != "exclude_me");
}

template <class Self, class Visit>
void RecipientFilter::for_each_list(Self& self, Visit visit) {
  visit("eligible", self.sessions_.eligible, session_id_in, "session ids");
  visit("exclude", self.sessions_.exclude, session_id_in, "session ids");
  visit("eligible_authid", self.authids_.eligible, string_in, "strings");
  visit("exclude_authid", self.authids_.exclude, string_in, "strings");
  visit("eligible_authrole", self.authroles_.eligible, string_in, "strings");
  visit("exclude_authrole", self.authroles_.exclude, string_in, "strings");
  for (auto& [name, lists] : self.attributes_) {
    visit(std::string(kEligiblePrefix) + name, lists.eligible, attribute_text_in, kAttributeItems);
    // exclude_me is a flag, not a list.
    if (name != "me")
      visit(std::string(kExcludePrefix) + name, lists.exclude, attribute_text_in, kAttributeItems);
  }
}

Expected<RecipientFilter> RecipientFilter::from(const Value& options) {
  RecipientFilter filter;
  if (!options.is_object()) return filter;
  for (const auto& [key, value] : options.get_ref<const Value::object_t&>()) {
    const auto name = attribute_in(key);
    if (!name || value.is_null()) continue;
    filter.attributes_.try_emplace(std::string(*name));
    if (filter.attributes_.size() > kMaxAttributes) {
      return Failure{fmt::format("a publication may filter by {} attributes, and {} is one more",
                                 kMaxAttributes, quote(key))};
    }
  }
  std::optional<Failure> failure;
  for_each_list(filter, [&](std::string_view key, auto& list, auto read, const char* items) {
    const Value* given = wamp::find(options, key);
    if (given == nullptr) return;
    list.emplace();
    // A malformed list is an error: ignoring it would leak the event to excluded sessions.
    if (!given->is_array() || !std::all_of(given->begin(), given->end(), [&](const Value& item) {
          auto entry = read(item);
          if (entry) list->push_back(std::move(*entry));
          return entry.has_value();
        })) {
      failure = Failure{quote(key) + " must be a list of " + items};
    }
    std::sort(list->begin(), list->end());
  });
  if (failure) return *failure;
  return filter;
}

Value RecipientFilter::to_value() const {
  Value lists;
  for_each_list(*this,
                [&](std::string_view key, const auto& list, auto /*read*/, const char* /*items*/) {
                  if (list) lists[std::string(key)] = *list;
                });
  return lists;
}

[[gnu::noinline]] bool RecipientFilter::allows_attributes(const Session& session) const {
  session.filtered_by_attribute = true;
  return std::all_of(attributes_.begin(), attributes_.end(), [&](const auto& filter) {
    const auto& [name, lists] = filter;
    // These come from the identity, so that a client cannot supply them as attributes.
    if (name == "authmethod") return lists.allows(session.identity.authmethod);
    if (name == "authprovider") return lists.allows(session.identity.authprovider);
    const Value* attribute = wamp::find(session.attributes, name);
    return (!lists.eligible || is_listed(attribute, *lists.eligible)) &&
           (!lists.exclude || !is_listed(attribute, *lists.exclude));
  });
}

}  // namespace spillway::realm
