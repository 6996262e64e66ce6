// The specification's own test vectors: testsuite/singlemessage of wamp-proto/wamp-proto.
#include <filesystem>
#include <fstream>

#include "wamp/messages/layout.hpp"
#include "wamp/support.hpp"

namespace spillway::wamp {
namespace {

constexpr std::string_view kVectors = "../shared/wamp-vectors";

// A message's fields, by the names that the vectors give them.
template <class M>
Value attributes_of(const M& message) {
  Value attributes{{"message_type", M::kType}};
  std::size_t index = 0;
  kLayout<M>.all_of(message, [&]<class T>(const T& field) {
    std::string name{kLayout<M>.field_names.at(index++)};
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    if (name == "requesttype") name = "request_type";
    if (name == "authmethod") name = "method";
    attributes[name] = field;
    if constexpr (std::is_enum_v<T>) attributes[name + "_id"] = field;
    if constexpr (std::is_same_v<T, Value>) {
      if (field.is_null()) attributes[name] = Value::object();
      if (field.contains("roles")) attributes["roles"] = field["roles"];
    }
    return true;
  });
  if constexpr (std::is_same_v<M, Publish>) {
    if (const Value& options = message.all_options(); !options.is_null()) {
      attributes["options"] = options;
    }
  }
  if constexpr (HasPayload<M>) {
    const Arguments arguments = to_arguments(message.payload).value();
    attributes["args"] = arguments.args.empty() ? Value{} : arguments.args;
    attributes["kwargs"] = arguments.kwargs.empty() ? Value{} : arguments.kwargs;
    attributes["payload"] = nullptr;
  }
  return attributes;
}

// Two of Crossbar's extensions are refused: EVENT_RECEIVED, and opaque bytes in place of arguments.
std::string expected_refusal(const Value& type, const Value& options) {
  if (type == 337) return "the message type 337 is unknown";
  if (!options.contains("enc_algo")) return "";
  return std::string{name_of(type.get<MessageType>())} + ".Arguments must be a list";
}

void check_bytes(Serializer serializer, const std::string& bytes, const Value& expected) {
  Decoder decoder;
  const auto message = decoder.decode(serializer, bytes);
  const Value options = expected.value("options", expected.value("details", Value{}));
  CHECK((message ? "" : message.error().message) ==
        expected_refusal(expected["message_type"], options));
  if (!message) return;
  const Value actual = std::visit([](const auto& m) { return attributes_of(m); }, *message);
  for (const auto& attribute : expected.items()) {
    CAPTURE(attribute.key());
    CHECK(actual.at(attribute.key()).dump() == attribute.value().dump());
  }
  for (const Serializer to : kSerializers) {
    CHECK(test::reference_value(to, encode(to, *message)->bytes()).dump() ==
          test::reference_value(serializer, bytes).dump());
  }
}

// These vectors test the types of single options. The specification says to ignore unknown options,
// so those pass the decoder, and the realm validates the ones that it knows.
void check_options(Serializer serializer, const Value& message) {
  const std::string refusal =
      expected_refusal(message[0], message[2].is_object() ? message[2] : message[3]);
  CHECK(test::relay(serializer, test::reference_bytes(serializer, message), Serializer::json) ==
        (refusal.empty() ? message.dump() : refusal));
}

TEST_CASE("the specification's vectors decode to what they state") {
  if (!std::filesystem::is_directory(kVectors)) {
    MESSAGE("skipped: there is no ", std::string{kVectors});
    return;
  }
  std::size_t samples = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator{kVectors}) {
    if (file.path().extension() != ".json") continue;
    const Value vectors = Value::parse(std::ifstream{file.path()});
    for (const Value& sample : vectors.at("samples")) {
      ++samples;
      for (const Serializer serializer : kSerializers) {
        const std::string name{name_of(serializer)};
        INFO(file.path().string(), ": ", sample.value("description", ""), ", in ", name);
        if (sample.contains("wmsg")) {
          check_options(serializer, sample["wmsg"]);
          continue;
        }
        for (const Value& spelling : sample.at("serializers").at(name)) {
          check_bytes(serializer, test::from_hex(spelling.at("bytes_hex").get<std::string>()),
                      sample.at("expected_attributes"));
        }
      }
    }
  }
  CHECK(samples > 0);
}

}  // namespace
}  // namespace spillway::wamp
