// The spillway.listen.* procedures and topics. They run on the realm's thread.
#pragma once

#include "listen/listen_backend.hpp"
#include "realm/procedure_table.hpp"

namespace spillway::meta {

// The coordinator must outlive the table's last call.
void add_listen_api(realm::ProcedureTable& table, listen::Coordinator& coordinator);
void add_listen_api(realm::ProcedureTable& table,
                    const std::shared_ptr<listen::ListenBackend>& backend);

}  // namespace spillway::meta
