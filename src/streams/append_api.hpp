// Adds events to streams, both from publications on their topics and from spillway.stream.append.
// Owned by the realm's thread.
#pragma once

#include "streams/context.hpp"

namespace spillway::streams {

class AppendApi : public realm::Recorder {
 public:
  explicit AppendApi(Context& context);

  std::string_view stream_of(std::string_view topic) const override;
  void record(const realm::Publication& publication, Session* publisher,
              std::optional<RequestId> acknowledge) override;
  void record_once(const realm::Publication& publication, Session& publisher, RequestId request,
                   std::string key, OnStored on_stored) override;

 private:
  void store_publication(const realm::Publication& publication, Session* publisher,
                         std::optional<RequestId> acknowledge, std::optional<std::string> key,
                         OnStored on_stored);
  void append(const ProcedureCall& call);

  Context& context_;
};

}  // namespace spillway::streams
