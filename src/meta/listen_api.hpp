// The spillway.listen.* procedures and topics. They run on the realm's thread.
#pragma once

#include "realm/listen/coordinator.hpp"
#include "realm/procedure_table.hpp"

namespace spillway::meta {

// The coordinator must outlive the table's last call.
void add_listen_api(realm::ProcedureTable& table, realm::listen::Coordinator& coordinator);

}  // namespace spillway::meta
