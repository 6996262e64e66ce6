// Finds an event by its publication id. It belongs to the realm's thread.
#pragma once

#include "cluster/store/site.hpp"

namespace spillway::cluster::jetstore {

// Reads the events that share its subject, in several stretches at once and the newest first.
void search(Site& site, PublicationId publication, Span held, Answer<Located> answer);

}  // namespace spillway::cluster::jetstore
